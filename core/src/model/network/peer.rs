//! Whom a rule is about.

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use super::{Flow, Party};
use crate::base::quoted;
use crate::model::{KubeSelector, Match, Network, Subject};

/// The other end of a connection, as a rule describes it.
pub(crate) trait Peer: PartialEq {
    /// Every end.
    const ANYONE: Self;

    fn matches(&self, flow: &Flow<'_>) -> Match;

    /// What it would take to know whether it matches, where that is unknown.
    fn missing_fact(&self, flow: &Flow<'_>) -> String;

    /// Whether they could plainly describe the same end.
    fn may_overlap(&self, other: &Self) -> bool;
}

/// Where a connection may come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum IngressPeer {
    Anyone,
    Pods(Pods),
    Block(Block),
}

/// Where a connection may go.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum EgressPeer {
    Anyone,
    Pods(Pods),
    Block(Block),
    Nodes(KubeSelector),
    Domain(Domain),
}

/// An egress peer can be all that an ingress peer can.
impl From<IngressPeer> for EgressPeer {
    fn from(peer: IngressPeer) -> Self {
        match peer {
            IngressPeer::Anyone => Self::Anyone,
            IngressPeer::Pods(pods) => Self::Pods(pods),
            IngressPeer::Block(block) => Self::Block(block),
        }
    }
}

const ADDRESS: &str = "the other end's address";

impl Peer for IngressPeer {
    const ANYONE: Self = Self::Anyone;

    fn matches(&self, flow: &Flow<'_>) -> Match {
        match self {
            Self::Anyone => Match::Yes,
            Self::Pods(pods) => pods.matches(flow.peer),
            Self::Block(block) => block.matches(flow.within),
        }
    }

    fn missing_fact(&self, flow: &Flow<'_>) -> String {
        if let Self::Pods(pods) = self { pods.missing_fact(flow.peer) } else { ADDRESS.to_owned() }
    }

    fn may_overlap(&self, other: &Self) -> bool {
        EgressPeer::from(self.clone()).may_overlap(&other.clone().into())
    }
}

impl Peer for EgressPeer {
    const ANYONE: Self = Self::Anyone;

    fn matches(&self, flow: &Flow<'_>) -> Match {
        match (self, flow.peer) {
            (Self::Anyone, _) => Match::Yes,
            (Self::Pods(pods), peer) => pods.matches(peer),
            (Self::Block(block), _) => block.matches(flow.within),
            (Self::Domain(domain), _) => {
                Match::of(Some(flow.host.is_some_and(|it| domain.covers(it))))
            }
            (Self::Nodes(_), Party::Pod(_) | Party::Outside) => Match::No,
            (Self::Nodes(nodes), Party::Node(all)) => {
                let each = all.iter().map(|labels| nodes.matches(Subject::nameless(Some(labels))));
                each.max().unwrap_or_else(|| nodes.matches(Subject::default()))
            }
            (Self::Nodes(_), Party::NoPod | Party::Unknown) => Match::Unknown,
        }
    }

    fn missing_fact(&self, flow: &Flow<'_>) -> String {
        match self {
            Self::Pods(pods) => pods.missing_fact(flow.peer),
            Self::Nodes(_) => "which Node the other end is, if any".to_owned(),
            Self::Anyone | Self::Block(_) | Self::Domain(_) => ADDRESS.to_owned(),
        }
    }

    fn may_overlap(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Anyone, _) | (_, Self::Anyone) => true,
            (Self::Pods(own), Self::Pods(theirs)) => own.may_overlap(theirs),
            (Self::Block(own), Self::Block(theirs)) => own.matches(&[theirs.cidr.0]) != Match::No,
            (Self::Nodes(own), Self::Nodes(theirs)) => own.may_overlap(theirs),
            (Self::Domain(own), Self::Domain(theirs)) => {
                own.covers(&theirs.0) || theirs.covers(&own.0)
            }
            // Any range might hold a pod, a Node or a host, but only the whole family surely does.
            (Self::Block(block), _) | (_, Self::Block(block)) => block.cidr.0.prefix_len() == 0,
            _ => false,
        }
    }
}

/// Pods on the pod network. One on its Node's network is never among them.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Pods {
    pub namespace_selector: KubeSelector,
    pub pod_selector: KubeSelector,
}

impl Pods {
    pub(crate) fn matches(&self, party: &Party) -> Match {
        match party {
            Party::Pod(pod) => (self.namespace_selector.matches(pod.namespace()))
                .min(self.pod_selector.matches(Subject::nameless(pod.labels.as_ref()))),
            Party::Node(_) | Party::Outside | Party::NoPod => Match::No,
            Party::Unknown => Match::Unknown,
        }
    }

    pub(crate) fn missing_fact(&self, party: &Party) -> String {
        match party {
            Party::Pod(pod)
                if self.namespace_selector.matches(pod.namespace()) == Match::Unknown =>
            {
                pod.namespace
                    .as_deref()
                    .map(|name| format!("the labels of namespace {}", quoted(name)))
            }
            _ => None,
        }
        .unwrap_or_else(|| "which pod the other end is".to_owned())
    }

    pub(crate) fn may_overlap(&self, other: &Self) -> bool {
        self.namespace_selector.may_overlap(&other.namespace_selector)
            && self.pod_selector.may_overlap(&other.pod_selector)
    }
}

/// A range of addresses, with holes.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Block {
    pub cidr: Cidr,
    pub except: Vec<Cidr>,
}

impl Block {
    /// Whether it has an address that lies somewhere in one of `ranges`.
    fn matches(&self, ranges: &[IpNet]) -> Match {
        let has = |range: &IpNet| {
            let holes = Match::any(self.except.iter().map(|hole| hole.holds(range)));
            self.cidr.holds(range).min(holes.negated())
        };
        Match::agreed(ranges.iter().map(has))
    }
}

/// A range that is written with its length, as these APIs demand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Cidr(pub IpNet);

impl Cidr {
    /// Whether it has an address that lies somewhere in `range`.
    pub(crate) fn holds(self, range: &IpNet) -> Match {
        match (self.0.contains(range), range.contains(&self.0)) {
            (true, _) => Match::Yes,
            (false, true) => Match::Unknown,
            (false, false) => Match::No,
        }
    }
}

impl TryFrom<String> for Cidr {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let network = Network::try_from(text.clone()).ok().filter(|_| text.contains('/'));
        let cause =
            || format!("{} is not a CIDR range; write it as in `10.0.0.0/8`", quoted(&text));
        network.map(|network| Self(network.into())).ok_or_else(cause)
    }
}

impl From<Cidr> for String {
    fn from(cidr: Cidr) -> Self {
        cidr.0.to_string()
    }
}

/// A domain name in lower case, perhaps behind `*.`, which stands for one or more labels.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(try_from = "String")]
pub(crate) struct Domain(String);

impl Domain {
    /// `host` is as [`canonical_host`] gives it.
    fn covers(&self, host: &str) -> bool {
        self.0.strip_prefix('*').map_or(self.0 == host, |suffix| host.ends_with(suffix))
    }
}

impl TryFrom<String> for Domain {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (wildcard, name) = text.strip_prefix("*.").map_or(("", &*text), |name| ("*.", name));
        let name = canonical_host(name).filter(|name| name.contains('.')).ok_or_else(|| {
            format!(
                "{} is not a domain name; write it as in `example.com` or `*.example.com`",
                quoted(&text)
            )
        })?;
        Ok(Self(format!("{wildcard}{name}")))
    }
}

/// A DNS name in lower case and without a final dot. None for any other text.
pub(crate) fn canonical_host(text: &str) -> Option<String> {
    let name = text.strip_suffix('.').unwrap_or(text);
    let is_letter = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    let is_label = |label: &str| !label.is_empty() && label.bytes().all(is_letter);
    name.split('.').all(is_label).then(|| name.to_ascii_lowercase())
}
