//! A call to one copy of a Service: on each port that may be meant, to each of its endpoints.

use std::net::IpAddr;

use super::ends::{ClusterView, Workload};
use super::path::{Called, End, Path, families};
use super::steps::{as_written, prescribed};
use super::summary::{Attempt, Outcome};
use super::{Origin, Question};
use crate::base::{joined, listed, quoted};
use crate::index::Fleet;
use crate::model::network::{Party, Transport};
use crate::model::{IpFamily, Port, Service, ServicePort, ServiceType};
use crate::policy::{ReachReason, Resolution, Resolver};

pub(super) struct ServiceCall<'c> {
    fleet: &'c Fleet,
    question: &'c Question,
    view: &'c ClusterView<'c>,
    resolution: Resolution<'c>,
    endpoints: Vec<Workload<'c>>,
}

/// Where a call enters a Service, and where that leads on its pods.
struct PortMapping<'c> {
    own: Option<&'c ServicePort>,
    target: Option<&'c Port>,
    protocol: Transport,
}

impl<'c> ServiceCall<'c> {
    /// A named Pod calls only workloads of the input. For other callers one is made up.
    pub(super) fn new(
        fleet: &'c Fleet,
        question: &'c Question,
        view: &'c ClusterView<'c>,
        service: &'c Service,
    ) -> Self {
        let resolution = Resolver::new(view.cluster, service.header.namespace()).resolve(service);
        let mut endpoints = view.endpoints(service, question.to_labels.as_ref());
        if endpoints.is_empty()
            && !question.is_from_pod()
            && service.r#type != ServiceType::ExternalName
        {
            endpoints.push(view.made_up_endpoint(service, question.to_labels.as_ref()));
        }
        Self { fleet, question, view, resolution, endpoints }
    }

    /// The call is allowed if it is from any of `callers`.
    pub(super) fn judge(&self, callers: &[Workload<'_>]) -> Outcome {
        let mappings = self.mappings();
        let mut allowed = 0;
        let each = callers.iter().rev().filter_map(|caller| self.from(caller, &mappings));
        let best =
            each.inspect(|it| allowed += usize::from(it.is_allowed())).max_by_key(Outcome::rank);
        let mut outcome = best.unwrap_or_else(|| self.no_port());
        if allowed < callers.len() {
            outcome
                .reservations
                .insert(0, format!("only from {allowed} of its {} workloads", callers.len()));
        }
        Outcome { cluster: Some(self.view.cluster.name.clone()), ..outcome }
    }

    fn called(&self, port: Option<&'c ServicePort>) -> Called<'_> {
        Called { view: self.view, resolution: &self.resolution, port }
    }

    /// The ports that may be meant. For a named Pod, a port that is left open is unknown.
    fn mappings(&self) -> Vec<PortMapping<'c>> {
        let (Question { port, protocol, .. }, service) = (self.question, self.resolution.service);
        let is_named = matches!(port, Some(Port::Name(_)));
        if service.ports.is_empty() && !(is_named && self.question.is_from_pod()) {
            let target = port.as_ref().filter(|_| !is_named);
            return vec![PortMapping { own: None, target, protocol: protocol.unwrap_or_default() }];
        }
        let all =
            service.ports.iter().zip(&service.target_ports).map(|(own, target)| PortMapping {
                own: Some(own),
                target: Some(target),
                protocol: Transport::of(own.protocol).unwrap_or_default(),
            });
        let is_meant = |mapping: &PortMapping<'_>| {
            let fits = |own: &ServicePort| {
                port.as_ref()
                    .is_none_or(|it| it.number(std::slice::from_ref(own)) == Some(own.port))
            };
            mapping.own.is_some_and(fits) && protocol.is_none_or(|it| it == mapping.protocol)
        };
        // TCP comes first, where protocols share a number.
        let mut mappings: Vec<_> = all.filter(is_meant).collect();
        mappings.sort_by_key(|mapping| mapping.protocol);
        match mappings.as_slice() {
            [first, _, ..] if port.is_none() && self.question.is_from_pod() => {
                vec![PortMapping { own: None, target: None, protocol: first.protocol }]
            }
            _ if port.is_some() => mappings.into_iter().take(1).collect(),
            _ => mappings,
        }
    }

    fn no_port(&self) -> Outcome {
        let Question { port, protocol, .. } = self.question;
        let protocol = protocol.map(|protocol| format!("{protocol} ")).unwrap_or_default();
        let port = joined(port.iter().map(|port| format!(" `{port}`")), "");
        let ports = listed(self.resolution.service.ports.iter().map(ToString::to_string));
        let only = if ports.is_empty() { ports } else { format!(", only {ports}") };
        let why = format!("{} has no {protocol}port{port}{only}", self.called(None).name());
        Outcome::dead_end(ReachReason::NoPort, why, Vec::new())
    }

    /// Where the ports fare differently, the call is allowed if it is to the best of them.
    fn from(&self, caller: &Workload<'_>, mappings: &[PortMapping<'c>]) -> Option<Outcome> {
        let outcomes = mappings.iter().map(|mapping| (mapping.own, self.through(caller, mapping)));
        Outcome::best_case(outcomes.collect(), |good| {
            let ports = good.into_iter().flatten().map(|port| quoted(&port.to_string()));
            format!("the port is {}", joined(ports, " or "))
        })
    }

    fn path<'p>(&'p self, from: &'p Workload<'p>, mapping: &PortMapping<'c>) -> Path<'p> {
        Path {
            fleet: self.fleet,
            question: self.question,
            from,
            to: End::Other(Party::Unknown, None),
            called: Some(self.called(mapping.own)),
            host: None,
            family: from
                .pod
                .addresses
                .first()
                .map_or(IpFamily::IPv4, |address| IpFamily::of(*address)),
            protocol: mapping.protocol,
            port: mapping.target.and_then(|target| target.number(&[])),
        }
    }

    fn through(&self, from: &Workload<'_>, mapping: &PortMapping<'c>) -> Outcome {
        let (service, is_exact) =
            (self.resolution.service, !matches!(self.question.from, Origin::Namespace(_)));
        let path = self.path(from, mapping);
        let dialled = Vec::from_iter(self.question.to_address.filter(|_| is_exact));
        let mut attempts = Vec::new();
        for server in &self.endpoints {
            let port = match mapping.target.map(|target| server.pod.port(target, mapping.protocol))
            {
                // A pod that lacks a named target port is no endpoint for it.
                Some(None) if server.pod.ports.is_some() => continue,
                port => port.flatten(),
            };
            let ends: [&[IpAddr]; 4] =
                [&from.pod.addresses, &server.pod.addresses, &service.addresses, &dialled];
            // A source address that is only given with the question may be that of a proxy on the way.
            let shared = Some(families(&ends)).filter(|it| is_exact || !it.is_empty());
            for family in shared.unwrap_or_else(|| vec![path.family]) {
                attempts.push(Attempt::new(&Path {
                    to: End::Workload(server),
                    family,
                    port,
                    ..path.clone()
                }));
            }
        }
        if service.r#type == ServiceType::ExternalName && !self.question.is_from_pod() {
            attempts.push(Attempt::new(&path));
        }
        let who = match &self.question.from {
            Origin::Namespace(caller) if from.pod.is_made_up() => format!("`{caller}`"),
            Origin::Namespace(caller) => format!("`{caller}` ({})", from.pod.header.id),
            Origin::Workload(_) | Origin::Pod(_) => from.pod.described(),
        };
        let called = self.called(mapping.own);
        let to = format!("{} in `{}`", called.name(), self.view.cluster.name);
        Outcome::of(who, to, attempts).unwrap_or_else(|| self.no_endpoint(&path, called))
    }

    fn no_endpoint(&self, path: &Path<'_>, called: Called<'_>) -> Outcome {
        let why = if !called.service().selects_pods() {
            "selects no pods, so ask about the pod, address or host behind it"
        } else if self.endpoints.is_empty() {
            "selects no Pod of the input"
        } else {
            "has no pod with its target port and an address of the caller's IP family"
        };
        let mut steps = if self.question.as_is {
            as_written::steps(path, called, None)
        } else {
            prescribed::steps(path, called)
        };
        as_written::pass_through(path, &mut steps);
        Outcome::dead_end(ReachReason::NoEndpoint, format!("{} {why}", called.name()), steps)
    }
}
