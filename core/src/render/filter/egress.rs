//! From a cluster's index to one workload's [`Egress`].

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use crate::analysis::reach::find_pod;
use crate::base::{Error, Labels, PodName, printable};
use crate::dataplane::{Egress, Endpoint, Group, SelectingPolicy, ServiceAddress};
use crate::index::{Cluster, Fleet};
use crate::model::network::{
    Cidr, EgressPeer, Party, Pod, PodFacts, Ports, Rule, Transport, address_ranges,
};
use crate::model::{IpFamily, Match, Protocol, Service};
use crate::policy::network::{NetworkView, PodRef};

/// The egress rules of `pod`, and so of every pod with its namespace and labels.
pub(crate) fn egress(fleet: &Fleet, cluster: &Cluster, pod: &PodName) -> Result<Egress, Error> {
    let PodRef { view, pod: found } = find_pod(fleet, pod, Some(NetworkView(cluster)))?;
    if view.0.name != cluster.name {
        return Err(Error::new(format!("`{pod}` is not in `{}`", cluster.name)));
    }
    let applied = view.applied(&view.party(found), |policy| policy.egress.clone());
    let policies = applied.iter().map(|applied| {
        let name = printable(&applied.policy.header.id.path()).into_owned();
        let rules = applied.rules.iter().map(|rule| Rule {
            name: format!("{name}#{}", printable(&rule.name)).into(),
            ..rule.clone()
        });
        let (rules, certain) = (rules.collect(), applied.selects == Match::Yes);
        SelectingPolicy { name: name.into(), rank: applied.rank, certain, rules }
    });
    let policies: Vec<_> = policies.collect();
    let (groups, services, pod_ranges) = Default::default();
    let mut egress = Egress { policies, groups, services, pod_ranges, elsewhere: view.elsewhere() };
    if !egress.policies.is_empty() {
        (egress.groups, egress.services) = AddressLister::new(view, &egress.policies).run();
        let ranges = ipnet::IpNet::aggregate(&view.pod_ranges().collect());
        egress.pod_ranges = ranges.into_iter().map(Cidr).collect();
    }
    Ok(egress)
}

/// Lists what is at each address, in no more detail than the rules ask for.
struct AddressLister<'a> {
    view: NetworkView<'a>,
    label_keys: BTreeSet<&'a str>,
    port_names: BTreeSet<&'a str>,
    groups: Vec<Group>,
    positions: BTreeMap<Party, usize>,
}

impl<'a> AddressLister<'a> {
    fn new(view: NetworkView<'a>, policies: &'a [SelectingPolicy]) -> Self {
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
            view,
            label_keys,
            port_names: names.collect(),
            groups: Vec::new(),
            positions: BTreeMap::new(),
        }
    }

    fn run(mut self) -> (Vec<Group>, Vec<ServiceAddress>) {
        let view = self.view;
        let mut places = BTreeMap::<IpAddr, Party>::new();
        for node in view.0.nodes.values() {
            places.extend(node.addresses.iter().filter_map(|it| Some((*it, view.party_at(*it)?))));
        }
        for pod in view.live_pods() {
            let party = view.party(pod);
            for address in &pod.addresses {
                let known = places.entry(*address).or_insert_with(|| party.clone());
                // Where two claim an address, nobody knows who has it.
                if *known != party && !(pod.is_on_host_network && matches!(known, Party::Node(_))) {
                    *known = Party::Unknown;
                }
            }
        }
        let mut services = Vec::new();
        for service in view.services() {
            places.extend(service.addresses.iter().map(|address| (*address, Party::Unknown)));
            self.add_addresses(service, &mut services);
        }
        for (address, party) in places {
            let position = self.position(party);
            if let Some(group) = self.groups.get_mut(position) {
                group.addresses.push(address);
            }
        }
        (self.groups, services)
    }

    fn add_addresses(&mut self, service: &'a Service, addresses: &mut Vec<ServiceAddress>) {
        let ports = service.ports.iter().zip(&service.target_ports);
        for (own, target) in ports.filter(|(own, _)| own.protocol == Protocol::Tcp) {
            for &address in &service.addresses {
                let family = IpFamily::of(address);
                let serves = |pod: &&Pod| pod.addresses.is_empty() || pod.address(family).is_some();
                let pods = self.view.endpoints(service).filter(serves);
                let mut endpoints = Vec::new();
                for (pod, port) in
                    pods.filter_map(|pod| Some((pod, pod.port(target, Transport::Tcp)?)))
                {
                    let within = self.view.locate(pod, family).into_iter().map(Cidr).collect();
                    let group = self.position(self.view.party(pod));
                    endpoints.push(Endpoint { group, within, port: Some(port) });
                }
                if endpoints.is_empty() {
                    let within = address_ranges(None, family).into_iter().map(Cidr).collect();
                    endpoints.push(Endpoint {
                        group: self.position(Party::Unknown),
                        within,
                        port: None,
                    });
                }
                addresses.push(ServiceAddress { address: (address, own.port).into(), endpoints });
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
