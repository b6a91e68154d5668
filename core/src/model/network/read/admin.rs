//! AdminNetworkPolicy, BaselineAdminNetworkPolicy and ClusterNetworkPolicy.
//!
//! The three share a shape. Each is read with the fields of all, and then held to its own.

use serde::Deserialize;

use super::admin_ports::{PortV1, PortV2};
use super::{fields, read_spec};
use crate::base::{Fault, Node};
use crate::model::network::peer::{Block, Domain, IngressPeer, Pods};
use crate::model::network::policy::UnknownPeer;
use crate::model::network::{
    Action, Cidr, EgressPeer, Peer, Policy, Ports, Rank, Rule, Rules, Tier,
};
use crate::model::{Kind, KubeSelector, NonEmpty, ObjectHeader};

/// The last priority that can be written. A BaselineAdminNetworkPolicy has none, and comes after it.
const MAX_PRIORITY: u16 = 1000;

/// What sets one of the kinds apart.
struct Dialect {
    /// The fields that its `spec` must have, beside `subject`.
    ranking: &'static [&'static str],
    actions: &'static [&'static str],
    ports_key: &'static str,
    has_domains: bool,
    needs_namespace_selector: bool,
}

impl Dialect {
    fn of(kind: Kind) -> Self {
        let v1alpha1 = Self {
            ranking: &["priority"],
            actions: &["Allow", "Deny", "Pass"],
            ports_key: "ports",
            has_domains: true,
            needs_namespace_selector: true,
        };
        match kind {
            Kind::AdminNetworkPolicy => v1alpha1,
            Kind::BaselineAdminNetworkPolicy => {
                Self { ranking: &[], actions: &["Allow", "Deny"], has_domains: false, ..v1alpha1 }
            }
            _ => Self {
                ranking: &["tier", "priority"],
                actions: &["Accept", "Deny", "Pass"],
                ports_key: "protocols",
                has_domains: true,
                needs_namespace_selector: false,
            },
        }
    }

    fn policy(&self, header: ObjectHeader, spec: Spec, node: &Node<'_>) -> Result<Policy, Fault> {
        only(node, &[self.ranking, &["subject", "ingress", "egress"]].concat())?;
        if let Some(missing) = self.ranking.iter().find(|key| node.get(&[key]).is_none()) {
            return Err(Fault::new(format!("missing field `{missing}`")));
        }
        if let Some(priority) = spec.priority.filter(|priority| *priority > MAX_PRIORITY) {
            let fault = Fault::new(format!("{priority} is not from 0 to {MAX_PRIORITY}"));
            return Err(fault.at(node.span_of(&["priority"])).within("priority"));
        }
        let tier = match (spec.tier, spec.priority) {
            (Some(AdminTier::Baseline), _) | (_, None) => Tier::Baseline,
            _ => Tier::Admin,
        };
        let subject = match spec.subject {
            SubjectSpec { namespaces: Some(_), pods: Some(_) } => {
                Err(one_of("`namespaces` and `pods`"))
            }
            SubjectSpec { namespaces, pods } => (self.pods(namespaces, pods))
                .and_then(|pods| pods.ok_or_else(|| one_of("`namespaces` and `pods`"))),
        };
        let as_ingress = |peer| match peer {
            EgressPeer::Pods(pods) => Some(IngressPeer::Pods(pods)),
            _ => None,
        };
        Ok(Policy {
            header,
            rank: Rank { tier, priority: spec.priority.unwrap_or(MAX_PRIORITY + 1) },
            subject: subject.map_err(|it| it.at(node.span_of(&["subject"])).within("subject"))?,
            ingress: self.rules(spec.ingress, ["ingress", "from"], node, as_ingress)?,
            egress: self.rules(spec.egress, ["egress", "to"], node, Some)?,
        })
    }

    /// `narrow` gives none for a type of peer that the direction does not have.
    fn rules<P: Peer>(
        &self,
        specs: Vec<RuleSpec>,
        [direction, peers_key]: [&str; 2],
        spec: &Node<'_>,
        narrow: fn(EgressPeer) -> Option<P>,
    ) -> Result<Option<Rules<P>>, Fault> {
        let mut rules = Vec::new();
        for (mut spec, node) in specs.into_iter().zip(spec.list(&[direction])) {
            let index = rules.len();
            if spec.name.is_empty() {
                spec.name = format!("{direction}[{index}]");
            }
            let rule = self.rule(spec, peers_key, node, narrow);
            rules.push(rule.map_err(|it| it.at(node.span).in_entry(index).within(direction))?);
        }
        Ok((!rules.is_empty()).then(|| rules.into()))
    }

    fn rule<P: Peer>(
        &self,
        spec: RuleSpec,
        peers_key: &str,
        node: &Node<'_>,
        narrow: fn(EgressPeer) -> Option<P>,
    ) -> Result<Rule<P>, Fault> {
        only(node, &["name", "action", peers_key, self.ports_key])?;
        let action = match spec.action.as_str() {
            unknown if !self.actions.contains(&unknown) => {
                let fault = Fault::unknown("value", unknown, self.actions);
                return Err(fault.at(node.span_of(&["action"])).within("action"));
            }
            "Deny" => Action::Deny,
            "Pass" => Action::Pass,
            _ => Action::Accept,
        };
        let v1 = spec.ports.iter().flat_map(|ports| ports.iter().map(|port| port.0.clone()));
        let v2 = spec.protocols.iter().flat_map(|ports| ports.iter().map(|port| port.0.clone()));
        let mut ports: Vec<_> = v1.chain(v2).collect();
        if ports.is_empty() {
            ports.push(Ports::All);
        }
        let specs = spec.from.or(spec.to).filter(|specs| !specs.is_empty());
        let specs = specs.ok_or_else(|| Fault::new(format!("`{peers_key}` needs a peer")))?;

        let (mut peers, mut unknown_peer) = (Vec::new(), None);
        for (index, (spec, node)) in specs.into_iter().zip(node.list(&[peers_key])).enumerate() {
            let locate = |fault: Fault| fault.at(node.span).in_entry(index).within(peers_key);
            if fields(node).nth(1).is_some() {
                return Err(locate(one_of("a peer's fields")));
            }
            let known = self.peers(spec, action).map_err(locate)?;
            let known: Vec<_> = known.into_iter().filter_map(narrow).collect();
            if known.is_empty() {
                let key = fields(node).next().map(|field| field.key.to_string());
                unknown_peer.get_or_insert(UnknownPeer { key, span: node.span });
            }
            peers.extend(known);
        }
        let name = spec.name.into();
        let rule = Rule { name, action, peers, ports, span: node.span, unknown_peer: None };
        Ok(unknown_peer.into_iter().fold(rule, Rule::fail_closed))
    }

    /// What one written peer stands for, which is nothing if its type is unknown.
    fn peers(&self, spec: PeerSpec, action: Action) -> Result<Vec<EgressPeer>, Fault> {
        let pods = self.pods(spec.namespaces, spec.pods)?.map(EgressPeer::Pods);
        let blocks = spec.networks.iter().flat_map(|cidrs| cidrs.iter());
        let blocks = blocks.map(|&cidr| EgressPeer::Block(Block { cidr, except: Vec::new() }));
        let domains = spec.domain_names.filter(|_| self.has_domains && action == Action::Accept);
        let domains =
            domains.iter().flat_map(|names| names.iter().cloned()).map(EgressPeer::Domain);
        Ok(pods
            .into_iter()
            .chain(spec.nodes.map(EgressPeer::Nodes))
            .chain(blocks)
            .chain(domains)
            .collect())
    }

    fn pods(
        &self,
        namespaces: Option<KubeSelector>,
        pods: Option<PodsSpec>,
    ) -> Result<Option<Pods>, Fault> {
        let (namespaces, pod_selector) = match (namespaces, pods) {
            (None, None) => return Ok(None),
            (_, Some(PodsSpec { namespace_selector: None, .. }))
                if self.needs_namespace_selector =>
            {
                return Err(Fault::new("missing field `namespaceSelector`").within("pods"));
            }
            (_, Some(pods)) => (pods.namespace_selector, pods.pod_selector),
            (namespaces, None) => (namespaces, KubeSelector::default()),
        };
        Ok(Some(Pods { namespace_selector: namespaces.unwrap_or_default(), pod_selector }))
    }
}

pub(crate) fn read(header: ObjectHeader, manifest: &Node<'_>) -> Result<Policy, Vec<Fault>> {
    let spec = read_spec(manifest)?;
    if header.id.kind == Kind::BaselineAdminNetworkPolicy && **header.name() != *"default" {
        return Err(vec![Fault::new("its name must be `default`").at(header.span)]);
    }
    let node = manifest.get(&["spec"]).unwrap_or(manifest);
    let policy = Dialect::of(header.id.kind).policy(header, spec, node);
    policy.map_err(|fault| vec![fault.at(manifest.span_of(&["spec"])).within("spec")])
}

/// Refuses the fields that belong to another of the kinds, or to the other direction.
fn only(node: &Node<'_>, known: &[&str]) -> Result<(), Fault> {
    fields(node).find(|field| !known.contains(&&*field.key)).map_or(Ok(()), |field| {
        Err(Fault::unknown("field", &field.key, known).at(field.key_span).within(&field.key))
    })
}

fn one_of(what: &str) -> Fault {
    Fault::new(format!("exactly one of {what} must be given"))
}

#[derive(Deserialize)]
struct Spec {
    tier: Option<AdminTier>,
    priority: Option<u16>,
    subject: SubjectSpec,
    #[serde(default)]
    ingress: Vec<RuleSpec>,
    #[serde(default)]
    egress: Vec<RuleSpec>,
}

#[derive(Clone, Copy, Deserialize)]
enum AdminTier {
    Admin,
    Baseline,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SubjectSpec {
    namespaces: Option<KubeSelector>,
    pods: Option<PodsSpec>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct PodsSpec {
    namespace_selector: Option<KubeSelector>,
    pod_selector: KubeSelector,
}

#[derive(Deserialize)]
struct RuleSpec {
    #[serde(default)]
    name: String,
    action: String,
    from: Option<Vec<PeerSpec>>,
    to: Option<Vec<PeerSpec>>,
    ports: Option<NonEmpty<PortV1>>,
    protocols: Option<NonEmpty<PortV2>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PeerSpec {
    namespaces: Option<KubeSelector>,
    pods: Option<PodsSpec>,
    nodes: Option<KubeSelector>,
    networks: Option<NonEmpty<Cidr>>,
    domain_names: Option<NonEmpty<Domain>>,
}
