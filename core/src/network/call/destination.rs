//! Finds the two ends of a call in the fleet.

use std::net::IpAddr;

use super::route::{End, Route, families};
use super::service::ServiceCall;
use super::summary::{Attempt, sum_up};
use super::{HostName, PodReach};
use crate::kinds::Service;
use crate::network::Transport;
use crate::network::atlas::{Atlas, Resident};
use crate::network::party::Party;
use crate::text::{listed, quoted};
use crate::{Error, Fleet, Port, ReachReason, ServiceName, Verdict};

impl Fleet {
    /// Judges one call from a pod, network policy included. The input must have been read with
    /// [`Options::pods`](crate::Options::pods).
    ///
    /// It is an error if a Pod, a Node or a network policy is invalid, in any cluster.
    pub fn reach_from_pod(&self, call: &PodReach) -> Result<Verdict, Error> {
        let from = self.resident(&call.from_pod, None)?;
        let address = call.to_address.map(|address| address.to_canonical());
        match (&call.to, &call.to_pod, address, &call.to_host) {
            (Some(service), None, None, None) => self.to_service(call, from, service),
            (None, Some(pod), None, None) => {
                let to = self.resident(pod, Some(from.atlas))?;
                directly(call, from, &End::Pod(to), &to.pod.addresses)
            }
            (None, None, _, Some(host)) if is_service_name(host, from.atlas) => {
                Err(Error::new(format!("`{host}` is the name of a Service"))
                    .with_help("ask about the Service itself, as `NAMESPACE/NAME`"))
            }
            (None, None, Some(address), _) => self.to_address(call, from, address),
            (None, None, None, Some(_)) => {
                directly(call, from, &End::Other(Party::Outside, None), &[])
            }
            _ => Err(Error::new("a call from a pod needs exactly one destination").with_help(
                "give a Service, a pod, an address, or a host with or without its address",
            )),
        }
    }

    fn to_service(
        &self,
        call: &PodReach,
        from: Resident<'_>,
        name: &ServiceName,
    ) -> Result<Verdict, Error> {
        let verdicts =
            self.atlases(name.cluster.as_deref())?.into_iter().rev().filter_map(|atlas| {
                let service = atlas.0.space(&name.namespace).services.get(&*name.name)?;
                Some(ServiceCall { call, from, atlas, service }.judge())
            });
        let is_local = |verdict: &Verdict| verdict.cluster.as_ref() == Some(&from.atlas.0.name);
        let best = verdicts.max_by_key(|verdict| (verdict.reason, is_local(verdict)));
        Ok(best.unwrap_or_else(|| self.no_service(name)))
    }

    /// An address means something in the caller's own cluster, and in others on a flat network.
    fn to_address(
        &self,
        call: &PodReach,
        from: Resident<'_>,
        address: IpAddr,
    ) -> Result<Verdict, Error> {
        let home = from.atlas;
        let has_it = |service: &&Service| {
            let outer = service.exposure.iter().flat_map(|exposure| exposure.addresses());
            outer.chain(service.addresses.iter().copied()).any(|own| own == address)
        };
        // An external IP is often a Node's, on whose other ports no Service stands.
        let has_port = |service: &&Service| {
            let port = call.port.as_ref().and_then(|port| port.number(&service.ports));
            service.addresses.contains(&address)
                || port.is_none_or(|port| service.ports.iter().any(|own| own.port == port))
        };
        if let Some(service) = home.services().filter(has_it).find(has_port) {
            return Ok(ServiceCall { call, from, atlas: home, service }.judge());
        }
        let is_pod_range =
            |atlas: &Atlas<'_>| atlas.flat_ranges().any(|range| range.contains(&address));
        let is_here =
            home.pods_at(address).next().is_some() || home.party_at(address) != home.elsewhere();
        let abroad =
            self.clusters.values().map(Atlas).find(|atlas| !is_here && is_pod_range(atlas));
        let atlas = abroad.unwrap_or(home);
        let (on_node, pods): (Vec<_>, Vec<_>) =
            atlas.pods_at(address).partition(|pod| pod.is_on_host_network);
        let end = match (pods.as_slice(), atlas.party_at(address), on_node.first()) {
            ([_, _, ..], ..) => {
                let pods = listed(pods.iter().map(|pod| pod.path()));
                return Err(Error::new(format!(
                    "the Pods {pods} all have the address `{address}`"
                )));
            }
            ([], Party::Node(_), _) if abroad.is_some() => {
                End::Other(Party::Outside, Some(address))
            }
            ([], node @ Party::Node(_), _) => End::Other(node, Some(address)),
            ([pod], ..) | ([], _, Some(pod)) => End::Pod(Resident { atlas, pod }),
            ([], Party::Pod(_), None) => {
                let message = format!(
                    "`{address}` is in a pod range of `{}`, but no Pod of the input has it",
                    atlas.0.name
                );
                return Ok(Verdict::new(ReachReason::NoEndpoint, &message));
            }
            ([], party, None) => End::Other(party, Some(address)),
        };
        directly(call, from, &end, &[address])
    }
}

/// A call that passes no Service, and so no gate. `addresses` are those that it may be sent to.
fn directly(
    call: &PodReach,
    from: Resident<'_>,
    to: &End<'_>,
    addresses: &[IpAddr],
) -> Result<Verdict, Error> {
    let (port, protocol) = match (&call.port, to) {
        (Some(Port::Name(name)), End::Pod(to)) => {
            let fits = |protocol: Transport| call.protocol.is_none_or(|asked| asked == protocol);
            let port = to.pod.ports.iter().find(|port| *port.name == **name && fits(port.protocol));
            let Some(port) = port else {
                let protocol =
                    call.protocol.map(|protocol| format!("{protocol} ")).unwrap_or_default();
                let message = format!("{} has no {protocol}port `{name}`", quoted(&to.pod.path()));
                return Ok(Verdict::new(ReachReason::NoPort, &message));
            };
            (Some(port.number), port.protocol)
        }
        (Some(Port::Name(name)), End::Other(..)) => {
            return Err(Error::new(format!(
                "only Services and pods have named ports, such as `{name}`"
            ))
            .with_help("give the port's number"));
        }
        (port, _) => {
            (port.as_ref().and_then(|port| port.number(&[])), call.protocol.unwrap_or_default())
        }
    };
    // As in the filter, a name opens no pod and no Node.
    let is_inside = matches!(to, End::Pod(_) | End::Other(Party::Node(_), _));
    let host = call.to_host.as_ref().map(|host| host.0.as_str()).filter(|_| !is_inside);
    let attempts = families(&[&from.pod.addresses, addresses]).into_iter().map(|family| {
        let route =
            Route { from, to: to.clone(), host, family, protocol, port, is_through_service: false };
        Attempt::new(&route, Vec::new(), ReachReason::Allowed)
    });
    let (name, cluster) = match to {
        End::Pod(to) => (to.pod.path(), Some(to.atlas.0.name.clone())),
        End::Other(_, address) => {
            (host.map(str::to_owned).or(address.map(|it| it.to_string())).unwrap_or_default(), None)
        }
    };
    let name = quoted(&name);
    let verdict = sum_up(from, &name, attempts.collect()).unwrap_or_else(|| {
        let message =
            format!("{} and {name} have no IP family in common", quoted(&from.pod.path()));
        Verdict::new(ReachReason::NoEndpoint, &message)
    });
    Ok(Verdict { cluster, ..verdict })
}

fn is_service_name(HostName(host): &HostName, atlas: Atlas<'_>) -> bool {
    let own = format!(".svc.{}", atlas.0.rules().spec().domain());
    let is_short = |(name, namespace)| atlas.0.space(namespace).services.contains_key::<str>(name);
    [&own, ".svc.clusterset.local", ".svc"].iter().any(|suffix| host.ends_with(suffix))
        || host.split_once('.').is_some_and(is_short)
}
