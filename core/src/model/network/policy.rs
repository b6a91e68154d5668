//! The one model that all four kinds of network policy are read into.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::peer::{IngressPeer, Pods};
use super::{EgressPeer, Flow, Peer, Ports};
use crate::base::{Name, Span, display_variant_names, quoted};
use crate::model::{Match, ObjectHeader};

/// A layer of network policy. The variants are in the order in which they are tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[non_exhaustive]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum Tier {
    /// What admins set, and nobody overrides.
    Admin,
    /// What a namespace's owners set.
    NetworkPolicy,
    /// What admins set for pods that no NetworkPolicy selects.
    Baseline,
}

display_variant_names!(Tier);

/// When a policy is tried. Among policies of one rank there is no order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rank {
    pub tier: Tier,
    pub priority: u16,
}

#[derive(Debug)]
pub(crate) struct Policy {
    pub header: ObjectHeader,
    pub rank: Rank,
    /// The pods that it governs.
    pub subject: Pods,
    /// None where it says nothing of a direction. A NetworkPolicy with no rules says "deny".
    pub ingress: Option<Rules<IngressPeer>>,
    pub egress: Option<Rules<EgressPeer>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub(crate) enum Action {
    Accept,
    Deny,
    /// Skips the rest of the tier.
    Pass,
}

/// In the order in which they are tried.
pub(crate) type Rules<P> = Arc<[Rule<P>]>;

/// It matches a connection that one of its peers and one of its ports match.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rule<P> {
    /// Its own name or, failing that, where it stands: `egress[0]`.
    pub name: Name,
    pub action: Action,
    pub peers: Vec<P>,
    pub ports: Vec<Ports>,
    #[serde(skip)]
    pub span: Span,
    /// A peer that was not understood, for which `action`, `peers` and `ports` have failed closed.
    #[serde(skip)]
    pub unknown_peer: Option<UnknownPeer>,
}

/// A peer of a type that its rule cannot have.
#[derive(Clone, Debug)]
pub(crate) struct UnknownPeer {
    /// Its field, if it has any.
    pub key: Option<String>,
    pub span: Span,
}

impl<P: Peer> Rule<P> {
    /// What the admin APIs prescribe for a rule with a peer of an unknown type.
    pub(crate) fn fail_closed(self, unknown_peer: UnknownPeer) -> Self {
        let (action, peers) = match self.action {
            Action::Accept => (Action::Accept, Vec::new()),
            Action::Deny | Action::Pass => (Action::Deny, vec![P::ANYONE]),
        };
        Self { action, peers, ports: vec![Ports::All], unknown_peer: Some(unknown_peer), ..self }
    }

    pub(crate) fn matches(&self, flow: &Flow<'_>) -> Match {
        match Match::any(self.ports.iter().map(|ports| ports.matches(flow.target))) {
            Match::No => Match::No,
            by_port => by_port.min(Match::any(self.peers.iter().map(|peer| peer.matches(flow)))),
        }
    }

    /// What it would take to know whether it matches, where that is unknown.
    pub(crate) fn missing_fact(&self, flow: &Flow<'_>) -> String {
        match self.peers.iter().map(|peer| (peer.matches(flow), peer)).max_by_key(|each| each.0) {
            Some((Match::Unknown, peer)) => peer.missing_fact(flow),
            _ if flow.target.port.is_none() => "the port".to_owned(),
            _ => "the names of the destination's ports".to_owned(),
        }
    }

    /// Whether some connection could match both, and they would treat it differently.
    pub(crate) fn may_contradict(&self, other: &Self) -> bool {
        self.action != other.action
            && self.ports.iter().any(|own| other.ports.iter().any(|it| own.may_overlap(it)))
            && self.peers.iter().any(|own| other.peers.iter().any(|it| own.may_overlap(it)))
    }

    pub(crate) fn says_the_same_as(&self, other: &Self) -> bool {
        (self.action, &self.peers, &self.ports) == (other.action, &other.peers, &other.ports)
    }
}

impl Policy {
    /// "rule `dns` of ClusterNetworkPolicy `base`".
    pub(crate) fn cite<P>(&self, rule: &Rule<P>) -> String {
        format!("rule {} of {}", quoted(&rule.name), self.header.id)
    }
}
