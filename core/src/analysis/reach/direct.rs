//! A call from a pod or a workload to a pod, an address or a host.

use std::borrow::Cow;
use std::net::IpAddr;

use super::ends::{ClusterView, Workload};
use super::path::{End, Path, families};
use super::service::ServiceCall;
use super::summary::{Attempt, Outcome};
use super::{Evaluator, Question, find_pod};
use crate::base::{Error, listed, quoted};
use crate::model::network::{Party, Pod, Transport};
use crate::model::{Port, Service};
use crate::policy::ReachReason;
use crate::policy::network::NetworkView;

pub(super) struct DirectCall<'c> {
    pub evaluator: &'c Evaluator<'c>,
    pub question: &'c Question,
    pub from: &'c Workload<'c>,
}

impl<'c> DirectCall<'c> {
    pub(super) fn judge(&self) -> Result<Outcome, Error> {
        let Question { to, to_pod, to_address, to_host, .. } = self.question;
        match (to, to_pod, to_address, to_host) {
            (None, Some(pod), None, None) => {
                let to = find_pod(self.evaluator.fleet, pod, Some(self.from.network()))?;
                self.to_pod(self.evaluator.view(&to.view.0.name)?, to.pod, &to.pod.addresses)
            }
            (None, None, _, Some(host)) if is_service_name(&host.0, self.from.network()) => {
                Err(Error::new(format!("`{host}` is the name of a Service"))
                    .with_help("ask about the Service itself, as `NAMESPACE/NAME`"))
            }
            (None, None, Some(address), _) => self.to_address(*address),
            (None, None, None, Some(_)) => self.directly(&End::Other(Party::Outside, None), &[]),
            _ => Err(Error::new("a call from a pod needs exactly one destination").with_help(
                "give a Service, a pod, an address, or a host with or without its address",
            )),
        }
    }

    fn to_pod(
        &self,
        view: &'c ClusterView<'c>,
        pod: &'c Pod,
        addresses: &[IpAddr],
    ) -> Result<Outcome, Error> {
        self.directly(&End::Workload(&view.workload(Cow::Borrowed(pod))), addresses)
    }

    /// An address means something in the caller's own cluster, and in others on a flat network.
    fn to_address(&self, address: IpAddr) -> Result<Outcome, Error> {
        let (fleet, home) = (self.evaluator.fleet, self.from.network());
        let has_it = |service: &&Service| {
            let outer = service.exposure.iter().flat_map(|exposure| exposure.addresses());
            outer.chain(service.addresses.iter().copied()).any(|own| own == address)
        };
        // An external IP is often a Node's, on whose other ports no Service stands.
        let has_port = |service: &&Service| {
            let port = self.question.port.as_ref().and_then(|port| port.number(&service.ports));
            service.addresses.contains(&address)
                || port.is_none_or(|port| service.ports.iter().any(|own| own.port == port))
        };
        if let Some(service) = home.services().filter(has_it).find(has_port) {
            let call = ServiceCall::new(fleet, self.question, self.from.view, service);
            return Ok(call.judge(std::slice::from_ref(self.from)));
        }
        let is_pod_range = |it: &&ClusterView<'_>| {
            it.network().flat_ranges().any(|range| range.contains(&address))
        };
        let is_here = home.pods_at(address).next().is_some() || home.party_at(address).is_some();
        let abroad = self.evaluator.views.iter().find(|view| !is_here && is_pod_range(view));
        let view = abroad.unwrap_or(self.from.view);
        let network = view.network();
        let (on_node, pods): (Vec<_>, Vec<_>) =
            network.pods_at(address).partition(|pod| pod.is_on_host_network);
        let party = match (
            pods.as_slice(),
            network.party_at(address).unwrap_or_else(|| network.elsewhere()),
            on_node.first(),
        ) {
            ([_, _, ..], ..) => {
                let pods = listed(pods.iter().map(|pod| pod.path()));
                return Err(Error::new(format!(
                    "the Pods {pods} all have the address `{address}`"
                )));
            }
            ([], Party::Node(_), _) if abroad.is_some() => Party::Outside,
            ([], node @ Party::Node(_), _) => node,
            ([pod], ..) | ([], _, Some(pod)) => return self.to_pod(view, pod, &[address]),
            ([], Party::Pod(_), None) => {
                let why = format!(
                    "`{address}` is in a pod range of `{}`, but no Pod of the input has it",
                    view.cluster.name
                );
                return Ok(Outcome::dead_end(ReachReason::NoEndpoint, why, Vec::new()));
            }
            ([], party, None) => party,
        };
        self.directly(&End::Other(party, Some(address)), &[address])
    }

    /// A call that passes no Service, and so no access policy. `addresses` are those that it may be sent to.
    fn directly(&self, to: &End<'_>, addresses: &[IpAddr]) -> Result<Outcome, Error> {
        let (question, from) = (self.question, self.from);
        let (port, protocol) = match (&question.port, to) {
            (Some(Port::Name(name)), End::Workload(to)) => {
                let fits =
                    |protocol: Transport| question.protocol.is_none_or(|asked| asked == protocol);
                let port = to
                    .pod
                    .ports
                    .iter()
                    .flatten()
                    .find(|port| *port.name == **name && fits(port.protocol));
                let Some(port) = port else {
                    let protocol = question.protocol.map(|it| format!("{it} ")).unwrap_or_default();
                    let why = format!("{} has no {protocol}port `{name}`", to.pod.described());
                    return Ok(Outcome::dead_end(ReachReason::NoPort, why, Vec::new()));
                };
                (Some(port.number), port.protocol)
            }
            (Some(Port::Name(name)), End::Other(..)) => {
                return Err(Error::new(format!(
                    "only Services and pods have named ports, such as `{name}`"
                ))
                .with_help("give the port's number"));
            }
            (port, _) => (
                port.as_ref().and_then(|port| port.number(&[])),
                question.protocol.unwrap_or_default(),
            ),
        };
        // As in the filter, a name opens no pod and no Node.
        let is_inside = matches!(to, End::Workload(_) | End::Other(Party::Node(_), _));
        let host = question.to_host.as_ref().map(|host| host.0.as_str()).filter(|_| !is_inside);
        let attempts = families(&[&from.pod.addresses, addresses]).into_iter().map(|family| {
            let (fleet, to) = (self.evaluator.fleet, to.clone());
            Attempt::new(&Path {
                fleet,
                question,
                from,
                to,
                called: None,
                host,
                family,
                protocol,
                port,
            })
        });
        let (name, cluster) = match to {
            End::Workload(to) => (to.pod.path(), Some(to.view.cluster.name.clone())),
            End::Other(_, address) => (
                host.map(str::to_owned).or(address.map(|it| it.to_string())).unwrap_or_default(),
                None,
            ),
        };
        let outcome = Outcome::of(from.pod.described(), quoted(&name), attempts.collect())
            .unwrap_or_else(|| {
                let why = format!(
                    "{} and {} have no IP family in common",
                    from.pod.described(),
                    quoted(&name)
                );
                Outcome::dead_end(ReachReason::NoEndpoint, why, Vec::new())
            });
        Ok(Outcome { cluster, ..outcome })
    }
}

fn is_service_name(host: &str, view: NetworkView<'_>) -> bool {
    let own = format!(".svc.{}", view.0.rules().spec().domain());
    let is_short =
        |(name, namespace)| view.0.in_namespace(namespace).services.contains_key::<str>(name);
    [&own, ".svc.clusterset.local", ".svc"].iter().any(|suffix| host.ends_with(suffix))
        || host.split_once('.').is_some_and(is_short)
}
