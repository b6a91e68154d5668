//! One workload's egress rules, for the filter's role `egress`.
//!
//! A proxy sees an address, a port and perhaps a name. So an [`Egress`] holds the rules, and with
//! them what is at each address that the cluster knows. It is part of a stored format, in which
//! losing a field makes it invalid or makes it allow less.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use crate::base::Name;
use crate::model::Match;
use crate::model::network::{
    Cidr, EgressPeer, Flow, Party, PodFacts, Rank, Rules, Target, Transport, canonical_host,
};
use crate::policy::network::{Applied, Basis, judge};

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Egress {
    /// Those that select the workload, or may.
    pub policies: Vec<SelectingPolicy>,
    /// Pods and Nodes. Those that no rule tells apart share an entry.
    pub groups: Vec<Group>,
    pub services: Vec<ServiceAddress>,
    /// An address in these is a pod's, even if no group has it.
    pub pod_ranges: Vec<Cidr>,
    /// What is at any other address.
    pub elsewhere: Party,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SelectingPolicy {
    /// `KIND/[NAMESPACE/]NAME`. Its rules' names start with this, for the access log.
    pub name: Name,
    pub rank: Rank,
    /// Whether it is known to select the workload.
    pub certain: bool,
    pub rules: Rules<EgressPeer>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Group {
    pub party: Party,
    pub addresses: Vec<IpAddr>,
}

/// A Service's address and port. Policy is about the endpoints behind them.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ServiceAddress {
    pub address: SocketAddr,
    pub endpoints: Vec<Endpoint>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Endpoint {
    /// Its position in `groups`.
    pub group: usize,
    pub within: Vec<Cidr>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port: Option<u16>,
}

impl Egress {
    /// Whether any rule is about a host's name.
    pub(crate) fn reads_names(&self) -> bool {
        let rules = self.policies.iter().flat_map(|policy| policy.rules.iter());
        rules.flat_map(|rule| &rule.peers).any(|peer| matches!(peer, EgressPeer::Domain(_)))
    }
}

/// An [`Egress`], indexed by address.
#[derive(Debug)]
pub(crate) struct EgressGuard {
    /// Its policies have moved to `policies`.
    egress: Egress,
    policies: Vec<Applied<EgressPeer, Name>>,
    /// Positions in `groups`, and in `services`.
    groups: HashMap<IpAddr, usize>,
    services: HashMap<SocketAddr, usize>,
    some_pod: Party,
}

impl EgressGuard {
    pub(crate) fn new(mut egress: Egress) -> Self {
        let apply = |SelectingPolicy { name, rank, certain, rules }| {
            let selects = if certain { Match::Yes } else { Match::Unknown };
            Applied { policy: name, rank, selects, rules }
        };
        let mut policies: Vec<_> = egress.policies.drain(..).map(apply).collect();
        policies.sort_by_key(|policy| policy.rank);
        let groups = egress.groups.iter().enumerate();
        let groups = groups.flat_map(|(at, group)| group.addresses.iter().map(move |it| (*it, at)));
        let services = egress
            .services
            .iter()
            .enumerate()
            .map(|(at, service_address)| (service_address.address, at));
        let (groups, services) = (groups.collect(), services.collect());
        Self { egress, policies, groups, services, some_pod: Party::Pod(PodFacts::default()) }
    }

    /// Judges a TCP connection. An error is the rule or the policy that refuses it.
    ///
    /// `host` is the caller's own claim, so it counts only for an address outside the cluster. The
    /// proxy has yet to choose among a Service's endpoints, so each must be allowed.
    pub(crate) fn judge(
        &self,
        destination: Option<SocketAddr>,
        host: impl FnOnce() -> Option<String>,
    ) -> Result<(), &str> {
        let Some(destination) = destination else {
            return self.try_one(&Party::Unknown, &[], None, None);
        };
        let (address, port) = (destination.ip().to_canonical(), destination.port());
        let party_of =
            |group| self.egress.groups.get(group).map_or(&Party::Unknown, |it: &Group| &it.party);
        let service_address = self.services.get(&(address, port).into());
        if let Some(ServiceAddress { endpoints, .. }) =
            service_address.and_then(|at| self.egress.services.get(*at))
        {
            if endpoints.is_empty() {
                return self.try_one(&Party::Unknown, &[], None, None);
            }
            return endpoints.iter().try_for_each(|Endpoint { group, within, port }| {
                let within: Vec<_> = within.iter().map(|range| range.0).collect();
                self.try_one(party_of(*group), &within, *port, None)
            });
        }
        let is_pod = || self.egress.pod_ranges.iter().any(|range| range.0.contains(&address));
        let (party, host) = match self.groups.get(&address) {
            Some(group) => (party_of(*group), None),
            None if is_pod() => (&self.some_pod, None),
            None => (&self.egress.elsewhere, host().as_deref().and_then(name_in)),
        };
        self.try_one(party, &[address.into()], Some(port), host.as_deref())
    }

    fn try_one(
        &self,
        peer: &Party,
        within: &[IpNet],
        port: Option<u16>,
        host: Option<&str>,
    ) -> Result<(), &str> {
        let target = Target { protocol: Transport::Tcp, port, names: peer.named_ports() };
        let flow = Flow { peer, within, host, is_own_node: false, target };
        match judge(&self.policies, &flow).basis {
            Basis::Default | Basis::OwnNode | Basis::Accepted(_) => Ok(()),
            Basis::Denied { hit, .. } => Err(&hit.rule.name),
            Basis::Isolated { by, .. } => Err(by.first().map_or("", |first| &first.policy)),
        }
    }
}

/// The name in an SNI or an `:authority`, which may have a port.
fn name_in(authority: &str) -> Option<String> {
    let with_port = authority.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
    canonical_host(with_port.map_or(authority, |(name, _)| name))
}
