//! Finds the two ends of a call in the fleet.

use std::net::IpAddr;

use super::route::{End, Route, families};
use super::service::ServiceCall;
use super::summary::{Attempt, sum_up};
use crate::analysis::reach::lookup::network_views;
use crate::analysis::reach::{PodReach, Verdict, find_pod, no_service};
use crate::base::{Error, ServiceName, listed, quoted};
use crate::index::Fleet;
use crate::model::network::{Party, Transport};
use crate::model::{Port, Service};
use crate::policy::ReachReason;
use crate::policy::network::{NetworkView, PodRef};

pub(crate) fn reach_from_pod(fleet: &Fleet, call: &PodReach) -> Result<Verdict, Error> {
    let from = find_pod(fleet, &call.from_pod, None)?;
    let address = call.to_address.map(|address| address.to_canonical());
    match (&call.to, &call.to_pod, address, &call.to_host) {
        (Some(service), None, None, None) => to_service(fleet, call, from, service),
        (None, Some(pod), None, None) => {
            let to = find_pod(fleet, pod, Some(from.view))?;
            directly(call, from, &End::Pod(to), &to.pod.addresses)
        }
        (None, None, _, Some(host)) if is_service_name(&host.0, from.view) => {
            Err(Error::new(format!("`{host}` is the name of a Service"))
                .with_help("ask about the Service itself, as `NAMESPACE/NAME`"))
        }
        (None, None, Some(address), _) => to_address(fleet, call, from, address),
        (None, None, None, Some(_)) => directly(call, from, &End::Other(Party::Outside, None), &[]),
        _ => Err(Error::new("a call from a pod needs exactly one destination")
            .with_help("give a Service, a pod, an address, or a host with or without its address")),
    }
}

fn to_service(
    fleet: &Fleet,
    call: &PodReach,
    from: PodRef<'_>,
    name: &ServiceName,
) -> Result<Verdict, Error> {
    let verdicts =
        network_views(fleet, name.cluster.as_deref())?.into_iter().rev().filter_map(|view| {
            let service = view.0.in_namespace(&name.namespace).services.get(&*name.name)?;
            Some(ServiceCall { call, from, view, service }.judge())
        });
    let is_local = |verdict: &Verdict| verdict.cluster.as_ref() == Some(&from.view.0.name);
    let best = verdicts.max_by_key(|verdict| (verdict.reason, is_local(verdict)));
    Ok(best.unwrap_or_else(|| no_service(fleet, name)))
}

/// An address means something in the caller's own cluster, and in others on a flat network.
fn to_address(
    fleet: &Fleet,
    call: &PodReach,
    from: PodRef<'_>,
    address: IpAddr,
) -> Result<Verdict, Error> {
    let home = from.view;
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
        return Ok(ServiceCall { call, from, view: home, service }.judge());
    }
    let is_pod_range =
        |view: &NetworkView<'_>| view.flat_ranges().any(|range| range.contains(&address));
    let is_here = home.pods_at(address).next().is_some() || home.party_at(address).is_some();
    let abroad =
        fleet.clusters.values().map(NetworkView).find(|view| !is_here && is_pod_range(view));
    let view = abroad.unwrap_or(home);
    let (on_node, pods): (Vec<_>, Vec<_>) =
        view.pods_at(address).partition(|pod| pod.is_on_host_network);
    let party = view.party_at(address).unwrap_or_else(|| view.elsewhere());
    let end = match (pods.as_slice(), party, on_node.first()) {
        ([_, _, ..], ..) => {
            let pods = listed(pods.iter().map(|pod| pod.path()));
            return Err(Error::new(format!("the Pods {pods} all have the address `{address}`")));
        }
        ([], Party::Node(_), _) if abroad.is_some() => End::Other(Party::Outside, Some(address)),
        ([], node @ Party::Node(_), _) => End::Other(node, Some(address)),
        ([pod], ..) | ([], _, Some(pod)) => End::Pod(PodRef { view, pod }),
        ([], Party::Pod(_), None) => {
            let message = format!(
                "`{address}` is in a pod range of `{}`, but no Pod of the input has it",
                view.0.name
            );
            return Ok(Verdict::new(ReachReason::NoEndpoint, &message));
        }
        ([], party, None) => End::Other(party, Some(address)),
    };
    directly(call, from, &end, &[address])
}

/// A call that passes no Service, and so no access policy. `addresses` are those that it may be sent to.
fn directly(
    call: &PodReach,
    from: PodRef<'_>,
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
        End::Pod(to) => (to.pod.path(), Some(to.view.0.name.clone())),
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

fn is_service_name(host: &str, view: NetworkView<'_>) -> bool {
    let own = format!(".svc.{}", view.0.rules().spec().domain());
    let is_short =
        |(name, namespace)| view.0.in_namespace(namespace).services.contains_key::<str>(name);
    [&own, ".svc.clusterset.local", ".svc"].iter().any(|suffix| host.ends_with(suffix))
        || host.split_once('.').is_some_and(is_short)
}
