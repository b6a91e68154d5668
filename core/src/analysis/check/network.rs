//! Findings on network policies. They need no Pods.

use crate::base::{Code, Finding, quoted};
use crate::index::Cluster;
use crate::model::Match;
use crate::model::network::{Action, Peer, Policy, Rule, Tier};

pub(crate) fn check(cluster: &Cluster) -> Vec<Finding> {
    let policies = &cluster.network.policies;
    let mut findings = Vec::new();
    for policy in policies {
        findings.extend(unknown_peers(policy, policy.ingress.as_deref()));
        findings.extend(unknown_peers(policy, policy.egress.as_deref()));
    }
    for equals in policies.chunk_by(|a, b| a.rank == b.rank) {
        let ordered =
            equals.iter().enumerate().filter(|(_, it)| it.rank.tier != Tier::NetworkPolicy);
        for (position, policy) in ordered {
            findings
                .extend(equals.iter().take(position).find_map(|other| tie(cluster, policy, other)));
        }
    }
    findings
}

fn unknown_peers<P>(policy: &Policy, rules: Option<&[Rule<P>]>) -> impl Iterator<Item = Finding> {
    rules.unwrap_or_default().iter().filter_map(|rule| {
        let unknown_peer = rule.unknown_peer.as_ref()?;
        let peer = unknown_peer.key.as_deref().map_or_else(
            || "an empty peer".to_owned(),
            |key| format!("a peer of the type {}, which is unknown there", quoted(key)),
        );
        let effect = match (policy.rank.tier, rule.action) {
            (Tier::NetworkPolicy, _) => "that peer matches nothing",
            (_, Action::Accept) => "the rule matches nothing",
            _ => "the rule denies everything",
        };
        let message = format!("{} has {peer}, so {effect}", policy.cite(rule));
        let finding = policy.header.finding(Code::UnknownPeer, message).at(unknown_peer.span);
        Some(match unknown_peer.key.as_deref() {
            Some("domainNames") => {
                finding.with_help("only a rule that accepts egress can have domain names")
            }
            _ => finding,
        })
    })
}

fn tie(cluster: &Cluster, policy: &Policy, other: &Policy) -> Option<Finding> {
    if !policy.subject.may_overlap(&other.subject) {
        return None;
    }
    let finding = clash((policy, policy.ingress.as_deref()), (other, other.ingress.as_deref()))
        .or_else(|| clash((policy, policy.egress.as_deref()), (other, other.egress.as_deref())))?;
    // Selectors on different labels could always meet, so ask the Namespaces, if there are any.
    let mut namespaces =
        cluster.by_namespace.iter().filter(|(_, it)| it.namespace.is_some()).peekable();
    let selects =
        |it: &Policy, name| it.subject.namespace_selector.matches(cluster.namespace(name));
    (namespaces.peek().is_none()
        || namespaces.any(|(name, _)| selects(policy, name).min(selects(other, name)) != Match::No))
    .then_some(finding)
}

type Side<'a, P> = (&'a Policy, Option<&'a [Rule<P>]>);

fn clash<P: Peer>((policy, own): Side<'_, P>, (other, theirs): Side<'_, P>) -> Option<Finding> {
    let (own, theirs) = (own?, theirs?);
    // A connection that matches a rule with which both begin gets the same from both.
    let shared = own.iter().zip(theirs).take_while(|(a, b)| a.says_the_same_as(b)).count();
    let (rule, rival) = own.iter().skip(shared).find_map(|rule| {
        Some((rule, theirs.iter().skip(shared).find(|rival| rule.may_contradict(rival))?))
    })?;
    let message = format!(
        "{} and {} both have priority {}, and may disagree about a call",
        policy.header.id, other.header.id, policy.rank.priority
    );
    let finding = policy.header.finding(Code::PriorityTie, message).at(rule.span).with_related(
        other.header.place_of(rival.span),
        format!("{} does otherwise", other.cite(rival)),
    );
    Some(finding.with_help("the network may follow either, so give them different priorities"))
}
