//! NetworkPolicy.

use std::num::NonZeroU16;

use serde::Deserialize;

use super::{fields, read_spec};
use crate::base::{Fault, NAMESPACE_NAME, Node};
use crate::model::network::peer::{Block, IngressPeer, Pods};
use crate::model::network::policy::UnknownPeer;
use crate::model::network::{
    Action, Cidr, Peer, Policy, Ports, Rank, Rule, Rules, Tier, Transport,
};
use crate::model::{KubeSelector, ObjectHeader, Port};

const PEER_FIELDS: [&str; 3] = ["podSelector", "namespaceSelector", "ipBlock"];

pub(crate) fn read(header: ObjectHeader, node: &Node<'_>) -> Result<Policy, Vec<Fault>> {
    let Spec { pod_selector, mut policy_types, ingress, egress } = read_spec(node)?;
    if policy_types.is_empty() {
        policy_types.push(PolicyType::Ingress);
        policy_types.extend((!egress.is_empty()).then_some(PolicyType::Egress));
    }
    let own = KubeSelector::equal(NAMESPACE_NAME, header.namespace());
    let ingress = ingress.into_iter().map(|rule| (rule.from, rule.ports));
    let egress = egress.into_iter().map(|rule| (rule.to, rule.ports));
    let has = |direction| policy_types.contains(&direction);
    Ok(Policy {
        header,
        rank: Rank { tier: Tier::NetworkPolicy, priority: 0 },
        ingress: has(PolicyType::Ingress).then(|| rules(ingress, ["ingress", "from"], node, &own)),
        egress: has(PolicyType::Egress).then(|| rules(egress, ["egress", "to"], node, &own)),
        subject: Pods { namespace_selector: own, pod_selector },
    })
}

fn rules<P: Peer + From<IngressPeer>>(
    specs: impl Iterator<Item = (Vec<PeerSpec>, Vec<PortSpec>)>,
    [direction, peers_key]: [&str; 2],
    manifest: &Node<'_>,
    own: &KubeSelector,
) -> Rules<P> {
    let mut rules = Vec::new();
    for ((specs, ports), node) in specs.zip(manifest.list(&["spec", direction])) {
        let mut peers = Vec::from_iter(specs.is_empty().then_some(P::ANYONE));
        let mut unknown_peer = None;
        for (PeerSpec(spec), node) in specs.into_iter().zip(node.list(&[peers_key])) {
            let unknown = fields(node).find(|field| !PEER_FIELDS.contains(&&*field.key));
            if let Some(peer) = spec.into_peer(own).filter(|_| unknown.is_none()) {
                peers.push(peer.into());
            } else {
                let key = unknown.map(|field| field.key.to_string());
                unknown_peer.get_or_insert(UnknownPeer {
                    key,
                    span: unknown.map_or(node.span, |it| it.key_span),
                });
            }
        }
        let all = ports.is_empty().then_some(Ports::All);
        let ports = ports.into_iter().map(|port| port.0).chain(all).collect();
        let name = format!("{direction}[{}]", rules.len()).into();
        rules.push(Rule {
            name,
            action: Action::Accept,
            peers,
            ports,
            span: node.span,
            unknown_peer,
        });
    }
    rules.into()
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Spec {
    pod_selector: KubeSelector,
    policy_types: Vec<PolicyType>,
    ingress: Vec<IngressRule>,
    egress: Vec<EgressRule>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
enum PolicyType {
    Ingress,
    Egress,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct IngressRule {
    from: Vec<PeerSpec>,
    ports: Vec<PortSpec>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct EgressRule {
    to: Vec<PeerSpec>,
    ports: Vec<PortSpec>,
}

#[derive(Deserialize)]
#[serde(try_from = "PeerFields")]
struct PeerSpec(PeerFields);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PeerFields {
    pod_selector: Option<KubeSelector>,
    namespace_selector: Option<KubeSelector>,
    ip_block: Option<IpBlock>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct IpBlock {
    cidr: Cidr,
    #[serde(default)]
    except: Vec<Cidr>,
}

impl TryFrom<PeerFields> for PeerSpec {
    type Error = String;

    fn try_from(peer: PeerFields) -> Result<Self, String> {
        if let Some(IpBlock { cidr: Cidr(cidr), except }) = &peer.ip_block {
            if peer.pod_selector.is_some() || peer.namespace_selector.is_some() {
                return Err("`ipBlock` stands beside a selector; make them two peers".to_owned());
            }
            if let Some(Cidr(hole)) =
                except.iter().find(|it| it.0 == *cidr || !cidr.contains(&it.0))
            {
                return Err(format!("the exception `{hole}` is not a part of `{cidr}`"));
            }
        }
        Ok(Self(peer))
    }
}

impl PeerFields {
    /// Without a `namespaceSelector`, pods are those of the policy's `own` namespace.
    fn into_peer(self, own: &KubeSelector) -> Option<IngressPeer> {
        Some(match (self.ip_block, self.namespace_selector, self.pod_selector) {
            (None, None, None) => return None,
            (Some(IpBlock { cidr, except }), ..) => IngressPeer::Block(Block { cidr, except }),
            (None, namespaces, pods) => IngressPeer::Pods(Pods {
                namespace_selector: namespaces.unwrap_or_else(|| own.clone()),
                pod_selector: pods.unwrap_or_default(),
            }),
        })
    }
}

#[derive(Deserialize)]
#[serde(try_from = "PortFields")]
struct PortSpec(Ports);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct PortFields {
    #[serde(default)]
    protocol: Transport,
    port: Option<Port>,
    end_port: Option<NonZeroU16>,
}

impl TryFrom<PortFields> for PortSpec {
    type Error = String;

    fn try_from(PortFields { protocol, port, end_port }: PortFields) -> Result<Self, String> {
        let number = port.as_ref().and_then(|port| NonZeroU16::new(port.number(&[])?));
        let ports = match (number, port, end_port) {
            (Some(first), _, last) => Ports::range(protocol, first, last.unwrap_or(first)),
            (None, _, Some(_)) => Err("`endPort` needs a `port` that is a number".to_owned()),
            (None, Some(name), None) => {
                Ok(Ports::Named { protocols: vec![protocol], name: name.to_string().into() })
            }
            (None, None, None) => Ports::range(protocol, NonZeroU16::MIN, NonZeroU16::MAX),
        };
        ports.map(Self)
    }
}
