//! Whether a change to one policy may let a call through, judged from its text alone.

use super::{Action, Peer, Policy, Rules, Tier};

/// False only where no call at all passes with `open` that `shut` refuses. Either may be absent.
pub(crate) fn may_admit_more(shut: Option<&Policy>, open: Option<&Policy>) -> bool {
    if shut.zip(open).is_some_and(|(shut, open)| shut.says_the_same_as(open)) {
        return false;
    }
    // `Pass` does both, since it skips the rest of its tier.
    let refuses =
        |it: &Policy| it.rank.tier == Tier::NetworkPolicy || it.does_more_than(Action::Accept);
    shut.is_some_and(refuses) || open.is_some_and(|it| it.does_more_than(Action::Deny))
}

impl Policy {
    fn does_more_than(&self, action: Action) -> bool {
        let ingress = self.ingress.iter().flat_map(|rules| rules.iter().map(|rule| rule.action));
        let egress = self.egress.iter().flat_map(|rules| rules.iter().map(|rule| rule.action));
        ingress.chain(egress).any(|own| own != action)
    }

    fn says_the_same_as(&self, other: &Self) -> bool {
        (self.rank, &self.subject) == (other.rank, &other.subject)
            && are_alike(self.ingress.as_ref(), other.ingress.as_ref())
            && are_alike(self.egress.as_ref(), other.egress.as_ref())
    }
}

fn are_alike<P: Peer>(one: Option<&Rules<P>>, other: Option<&Rules<P>>) -> bool {
    let (Some(one), Some(other)) = (one, other) else { return one.is_none() && other.is_none() };
    one.len() == other.len() && one.iter().zip(other.iter()).all(|(a, b)| a.says_the_same_as(b))
}
