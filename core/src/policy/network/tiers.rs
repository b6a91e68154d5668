//! The one evaluator: what a pod's policies, tier by tier, say of one connection in one direction.

use crate::model::Match;
use crate::model::network::{Action, Flow, Peer, Rank, Rule, Rules, Tier};

/// The rules, for one direction, of a policy that selects the pod. `N` names the policy.
#[derive(Debug)]
pub(crate) struct Applied<P, N> {
    pub policy: N,
    pub rank: Rank,
    /// Unknown if it may or may not select the pod.
    pub selects: Match,
    pub rules: Rules<P>,
}

/// A rule that matches the connection, or may.
#[derive(Debug)]
pub(crate) struct Hit<'a, P, N> {
    pub by: &'a Applied<P, N>,
    pub rule: &'a Rule<P>,
    pub is_certain: bool,
}

#[derive(Debug)]
pub(crate) enum Basis<'a, P, N> {
    /// No tier decides.
    Default,
    /// A NetworkPolicy isolates the pod, but cannot keep its own Node out.
    OwnNode,
    Accepted(Hit<'a, P, N>),
    /// `rival` is a rule that may be tried first, and would spare the connection.
    Denied {
        hit: Hit<'a, P, N>,
        rival: Option<Hit<'a, P, N>>,
    },
    /// These policies select the pod, and none of their rules is known to match.
    Isolated {
        by: &'a [Applied<P, N>],
        rival: Option<Hit<'a, P, N>>,
    },
}

#[derive(Debug)]
pub(crate) struct Ruling<'a, P, N> {
    pub basis: Basis<'a, P, N>,
    /// The rule that handed the connection down from its tier.
    pub passed: Option<Hit<'a, P, N>>,
}

impl<P, N> Ruling<'_, P, N> {
    /// Whether it refuses the connection only because something about it is unknown.
    pub(crate) fn may_be_wrong(&self) -> bool {
        match &self.basis {
            Basis::Denied { hit, rival } => !hit.is_certain || rival.is_some(),
            Basis::Isolated { rival, .. } => rival.is_some(),
            Basis::Default | Basis::OwnNode | Basis::Accepted(_) => false,
        }
    }
}

/// Judges `flow` by `policies`, which are sorted by rank.
///
/// Where a match is unknown, or two policies have one priority, there are several ways that the
/// connection could take. It is allowed only if none of them ends in a refusal.
pub(crate) fn judge<'a, P: Peer, N>(
    policies: &'a [Applied<P, N>],
    flow: &Flow<'_>,
) -> Ruling<'a, P, N> {
    // The first rule that may have accepted the connection, and the first that may have passed it on.
    let (mut accepted, mut passed) = (None, None);
    for tier in policies.chunk_by(|a, b| a.rank.tier == b.rank.tier) {
        if tier.iter().any(|policy| policy.rank.tier == Tier::NetworkPolicy) {
            return Ruling { basis: isolate(tier, flow, accepted), passed };
        }
        let (hits, is_settled) = possible_hits(tier, flow);
        let mut pass = None;
        for hit in hits {
            match hit.rule.action {
                Action::Accept => accepted = accepted.or(Some(hit)),
                Action::Pass => pass = pass.or(Some(hit)),
                Action::Deny => {
                    let tied = || rival_of(&hit, tier, flow);
                    let rival = accepted.or(pass).or_else(tied);
                    return Ruling { basis: Basis::Denied { hit, rival }, passed };
                }
            }
        }
        if is_settled && pass.is_none() {
            return Ruling { basis: accepted.map_or(Basis::Default, Basis::Accepted), passed };
        }
        passed = passed.or(pass);
    }
    Ruling { basis: Basis::Default, passed }
}

/// Each rule of an admin tier that could be the first to match, and whether one of them surely is.
fn possible_hits<'a, P: Peer, N>(
    tier: &'a [Applied<P, N>],
    flow: &Flow<'_>,
) -> (Vec<Hit<'a, P, N>>, bool) {
    let mut possible = Vec::new();
    for equals in tier.chunk_by(|a, b| a.rank == b.rank) {
        possible.extend(equals.iter().flat_map(|policy| hits(policy, flow)));
        if possible.iter().any(|hit| hit.is_certain) {
            return (possible, true);
        }
    }
    (possible, false)
}

/// A policy's rules that may match, up to the first that does.
fn hits<'a, P: Peer, N>(by: &'a Applied<P, N>, flow: &Flow<'_>) -> Vec<Hit<'a, P, N>> {
    let mut hits = Vec::new();
    for rule in by.rules.iter() {
        let matches = rule.matches(flow);
        if matches != Match::No {
            hits.push(Hit { by, rule, is_certain: matches.min(by.selects) == Match::Yes });
        }
        if matches == Match::Yes {
            break;
        }
    }
    hits
}

/// A rule of another policy with the same priority that would spare what `denial` denies.
fn rival_of<'a, P: Peer, N>(
    denial: &Hit<'a, P, N>,
    tier: &'a [Applied<P, N>],
    flow: &Flow<'_>,
) -> Option<Hit<'a, P, N>> {
    let equals =
        tier.iter().filter(|it| it.rank == denial.by.rank && !std::ptr::eq(*it, denial.by));
    equals.flat_map(|policy| hits(policy, flow)).find(|hit| hit.rule.action != Action::Deny)
}

/// The policies of this tier only add up, and always have the last word on a pod that they select.
fn isolate<'a, P: Peer, N>(
    policies: &'a [Applied<P, N>],
    flow: &Flow<'_>,
    accepted: Option<Hit<'a, P, N>>,
) -> Basis<'a, P, N> {
    let mut rival = accepted;
    for hit in policies.iter().flat_map(|policy| hits(policy, flow)) {
        if hit.is_certain {
            return Basis::Accepted(hit);
        }
        rival = rival.or(Some(hit));
    }
    if flow.is_own_node { Basis::OwnNode } else { Basis::Isolated { by: policies, rival } }
}
