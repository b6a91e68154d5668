//! From a cluster's index to one workload's [`Egress`].

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use super::{Egress, Endpoint, Front, Governing, Group};
use crate::cluster::Cluster;
use crate::kinds::Service;
use crate::labels::Labels;
use crate::network::atlas::{Atlas, Resident};
use crate::network::party::{Party, PodFacts, whereabouts};
use crate::network::peer::{Cidr, EgressPeer};
use crate::network::policy::Rule;
use crate::network::port::Ports;
use crate::network::{Pod, Transport};
use crate::rule::{IpFamily, Match, Protocol};
use crate::text::printable;
use crate::{Error, Fleet, PodName};

impl Fleet {
    /// The egress rules of `pod`, and so of every pod with its namespace and labels.
    pub(crate) fn egress(&self, cluster: &Cluster, pod: &PodName) -> Result<Egress, Error> {
        let Resident { atlas, pod: found } = self.resident(pod, Some(Atlas(cluster)))?;
        if atlas.0.name != cluster.name {
            return Err(Error::new(format!("`{pod}` is not in `{}`", cluster.name)));
        }
        let applied = atlas.applied(&atlas.party(found), |policy| policy.egress.clone());
        let policies = applied.iter().map(|applied| {
            let name = printable(&applied.policy.head.id.path()).into_owned();
            let rules = applied.rules.iter().map(|rule| Rule {
                name: format!("{name}#{}", printable(&rule.name)).into(),
                ..rule.clone()
            });
            let (rules, certain) = (rules.collect(), applied.selects == Match::Yes);
            Governing { name: name.into(), rank: applied.rank, certain, rules }
        });
        let policies: Vec<_> = policies.collect();
        let (groups, services, pod_ranges) = Default::default();
        let mut egress =
            Egress { policies, groups, services, pod_ranges, elsewhere: atlas.elsewhere() };
        if !egress.policies.is_empty() {
            (egress.groups, egress.services) = Survey::new(atlas, &egress.policies).run();
            let ranges = ipnet::IpNet::aggregate(&atlas.pod_ranges().collect());
            egress.pod_ranges = ranges.into_iter().map(Cidr).collect();
        }
        Ok(egress)
    }
}

/// Lists what is at each address, in no more detail than the rules ask for.
struct Survey<'a> {
    atlas: Atlas<'a>,
    label_keys: BTreeSet<&'a str>,
    port_names: BTreeSet<&'a str>,
    groups: Vec<Group>,
    positions: BTreeMap<Party, usize>,
}

impl<'a> Survey<'a> {
    fn new(atlas: Atlas<'a>, policies: &'a [Governing]) -> Self {
        let rules = || policies.iter().flat_map(|policy| policy.rules.iter());
        let selectors = rules().flat_map(|rule| &rule.peers).flat_map(|peer| match peer {
            EgressPeer::Pods(pods) => vec![&pods.namespace_selector, &pods.pod_selector],
            EgressPeer::Nodes(nodes) => vec![nodes],
            EgressPeer::Anyone | EgressPeer::Block(_) | EgressPeer::Domain(_) => Vec::new(),
        });
        let names = rules().flat_map(|rule| &rule.ports).filter_map(|ports| match ports {
            Ports::Named { name, .. } => Some(&**name),
            Ports::All | Ports::Range { .. } => None,
        });
        let label_keys = selectors.flat_map(|selector| selector.label_keys()).collect();
        Self {
            atlas,
            label_keys,
            port_names: names.collect(),
            groups: Vec::new(),
            positions: BTreeMap::new(),
        }
    }

    fn run(mut self) -> (Vec<Group>, Vec<Front>) {
        let atlas = self.atlas;
        let mut places = BTreeMap::<IpAddr, Party>::new();
        for node in atlas.0.nodes.values() {
            places
                .extend(node.addresses.iter().map(|address| (*address, atlas.party_at(*address))));
        }
        for pod in atlas.live_pods() {
            let party = atlas.party(pod);
            for address in &pod.addresses {
                let known = places.entry(*address).or_insert_with(|| party.clone());
                // Where two claim an address, nobody knows who has it.
                if *known != party && !(pod.is_on_host_network && matches!(known, Party::Node(_))) {
                    *known = Party::Unknown;
                }
            }
        }
        let mut services = Vec::new();
        for service in atlas.services() {
            places.extend(service.addresses.iter().map(|address| (*address, Party::Unknown)));
            self.add_fronts(service, &mut services);
        }
        for (address, party) in places {
            let position = self.position(party);
            if let Some(group) = self.groups.get_mut(position) {
                group.addresses.push(address);
            }
        }
        (self.groups, services)
    }

    fn add_fronts(&mut self, service: &'a Service, fronts: &mut Vec<Front>) {
        let ports = service.ports.iter().zip(&service.target_ports);
        for (own, target) in ports.filter(|(own, _)| own.protocol == Protocol::Tcp) {
            for &address in &service.addresses {
                let family = IpFamily::of(address);
                let serves = |pod: &&Pod| pod.addresses.is_empty() || pod.address(family).is_some();
                let pods = self.atlas.endpoints(service).filter(serves);
                let mut endpoints = Vec::new();
                for (pod, port) in
                    pods.filter_map(|pod| Some((pod, pod.port(target, Transport::Tcp)?)))
                {
                    let within = self.atlas.locate(pod, family).into_iter().map(Cidr).collect();
                    let group = self.position(self.atlas.party(pod));
                    endpoints.push(Endpoint { group, within, port: Some(port) });
                }
                if endpoints.is_empty() {
                    let within = whereabouts(None, family).into_iter().map(Cidr).collect();
                    endpoints.push(Endpoint {
                        group: self.position(Party::Unknown),
                        within,
                        port: None,
                    });
                }
                fronts.push(Front { address: (address, own.port).into(), endpoints });
            }
        }
    }

    fn position(&mut self, party: Party) -> usize {
        let party = self.cut_down(party);
        *self.positions.entry(party).or_insert_with_key(|party| {
            self.groups.push(Group { party: party.clone(), addresses: Vec::new() });
            self.groups.len() - 1
        })
    }

    fn cut_down(&self, party: Party) -> Party {
        let asked = |labels: Labels| {
            labels.iter().filter(|(key, _)| self.label_keys.contains(key)).collect()
        };
        match party {
            Party::Node(nodes) => Party::Node(nodes.into_iter().map(asked).collect()),
            Party::Pod(PodFacts { namespace, namespace_labels, labels, mut ports }) => {
                if let Some(ports) = &mut ports {
                    ports.retain(|port| self.port_names.contains(&*port.name));
                }
                Party::Pod(PodFacts {
                    namespace,
                    namespace_labels: namespace_labels.map(asked),
                    labels: labels.map(asked),
                    ports,
                })
            }
            other => other,
        }
    }
}
