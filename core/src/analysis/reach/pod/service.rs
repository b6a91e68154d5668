//! A call to a Service: through its access policy, and on to each of its endpoints.

use std::net::IpAddr;

use super::route::{End, Route, families};
use super::summary::{Attempt, sum_up};
use crate::analysis::reach::{CallStep, PodReach, Reach, Stage, Verdict, inherited, reach_copy};
use crate::base::{Caller, Labels, ServiceName, joined, listed};
use crate::model::network::Transport;
use crate::model::{Port, Service, ServicePort};
use crate::policy::network::{NetworkView, PodRef};
use crate::policy::{ReachReason, Resolver};

/// A call to one cluster's copy of a Service.
pub(super) struct ServiceCall<'c> {
    pub call: &'c PodReach,
    pub from: PodRef<'c>,
    pub view: NetworkView<'c>,
    pub service: &'c Service,
}

/// Where a call enters a Service, and where that leads on its pods.
struct PortMapping {
    port: Option<Port>,
    target: Option<Port>,
    protocol: Transport,
}

impl ServiceCall<'_> {
    pub(super) fn judge(&self) -> Verdict {
        let verdict = match self.mapping() {
            Some(mapping) => self.through(&mapping),
            None => self.no_port(),
        };
        Verdict { cluster: Some(self.view.0.name.clone()), ..verdict }
    }

    fn name(&self) -> String {
        format!("`{}/{}`", self.service.header.namespace(), self.service.header.name())
    }

    fn mapping(&self) -> Option<PortMapping> {
        let PodReach { port, protocol, .. } = self.call;
        let unlisted = |port: Option<Port>| PortMapping {
            target: port.clone(),
            port,
            protocol: protocol.unwrap_or_default(),
        };
        if self.service.ports.is_empty() && !matches!(port, Some(Port::Name(_))) {
            return Some(unlisted(port.clone()));
        }
        let is_meant = |own: &ServicePort| {
            port.as_ref()
                .is_none_or(|port| port.number(std::slice::from_ref(own)) == Some(own.port))
        };
        let mappings = self.service.ports.iter().zip(&self.service.target_ports).filter_map(
            |(own, target)| {
                let (port, target) = (Some(Port::Number(own.port)), Some(target.clone()));
                let mapping = PortMapping { port, target, protocol: Transport::of(own.protocol)? };
                (is_meant(own) && protocol.is_none_or(|it| it == mapping.protocol))
                    .then_some(mapping)
            },
        );
        // TCP comes first, where protocols share a number.
        let mut mappings: Vec<_> = mappings.collect();
        mappings.sort_by_key(|mapping| mapping.protocol);
        let is_ambiguous = port.is_none() && mappings.len() > 1;
        let first = mappings.into_iter().next()?;
        Some(if is_ambiguous { PortMapping { port: None, target: None, ..first } } else { first })
    }

    fn no_port(&self) -> Verdict {
        let PodReach { port, protocol, .. } = self.call;
        let protocol = protocol.map(|protocol| format!("{protocol} ")).unwrap_or_default();
        let port = joined(port.iter().map(|port| format!(" `{port}`")), "");
        let ports = listed(self.service.ports.iter().map(ToString::to_string));
        let only = if ports.is_empty() { ports } else { format!(", only {ports}") };
        Verdict::new(
            ReachReason::NoPort,
            &format!("{} has no {protocol}port{port}{only}", self.name()),
        )
    }

    fn through(&self, mapping: &PortMapping) -> Verdict {
        let dialled = Vec::from_iter(self.call.to_address.map(|address| address.to_canonical()));
        let mut attempts = Vec::new();
        for pod in self.view.endpoints(self.service) {
            // A pod that lacks a named target port is no endpoint for it.
            let port =
                match mapping.target.as_ref().map(|target| pod.port(target, mapping.protocol)) {
                    Some(None) => continue,
                    port => port.flatten(),
                };
            let ends: [&[IpAddr]; 4] =
                [&self.from.pod.addresses, &pod.addresses, &self.service.addresses, &dialled];
            for family in families(&ends) {
                let to = End::Pod(PodRef { view: self.view, pod });
                let (from, protocol) = (self.from, mapping.protocol);
                let route = Route {
                    from,
                    to,
                    host: None,
                    family,
                    protocol,
                    port,
                    is_through_service: true,
                };
                let mut question = self.question(mapping);
                (question.from_address, question.to_address) =
                    (from.pod.address(family), route.address());
                question.to_labels = Some(as_map(&pod.labels));
                let (steps, reason) = self.access_policy(&question);
                attempts.push(Attempt::new(&route, steps, reason));
            }
        }
        let to = format!("{} in `{}`", self.name(), self.view.0.name);
        sum_up(self.from, &to, attempts).unwrap_or_else(|| self.no_endpoint(mapping))
    }

    fn no_endpoint(&self, mapping: &PortMapping) -> Verdict {
        let mut question = self.question(mapping);
        question.from_address = self.from.pod.addresses.first().copied();
        let (steps, reason) = self.access_policy(&question);
        if let Some(step) = steps.iter().find(|step| !step.allowed) {
            let verdict =
                Verdict { because: step.because.clone(), ..Verdict::new(reason, &step.message) };
            return Verdict { steps, ..verdict };
        }
        let why = if !self.service.selects_pods() {
            "selects no pods, so ask about the pod, address or host behind it"
        } else if self.view.endpoints(self.service).next().is_none() {
            "selects no Pod of the input"
        } else {
            "has no pod with its target port and an address of the caller's IP family"
        };
        Verdict {
            steps,
            ..Verdict::new(ReachReason::NoEndpoint, &format!("{} {why}", self.name()))
        }
    }

    /// The call as the Service's access policy sees it, but for its addresses and its endpoint.
    fn question(&self, mapping: &PortMapping) -> Reach {
        let (pod, service) = (self.from.pod, &self.service.header);
        let from = Caller {
            namespace: pod.header.namespace().to_owned(),
            service_account: Some(pod.account.to_string()),
            cluster: None,
        };
        let (namespace, name) = (service.namespace().to_owned(), service.name().to_string());
        let to = ServiceName { namespace, name, cluster: None };
        Reach {
            port: mapping.port.clone(),
            from_labels: Some(as_map(&pod.labels)),
            ..Reach::new(from, to)
        }
    }

    /// The access policy's answer, as steps up to the one that refuses.
    fn access_policy(&self, question: &Reach) -> (Vec<CallStep>, ReachReason) {
        let (cluster, home) = (self.view.0, &self.from.view.0.name);
        let verdict = reach_copy(cluster, question, Some(home))
            .unwrap_or_else(|| Verdict::new(ReachReason::NoService, "there is no such Service"));
        let resolver = Resolver::new(cluster, self.service.header.namespace());
        let resolution = resolver.resolve(self.service);
        let (leaves, export) = if cluster.name == *home {
            (format!("the call stays in `{home}`"), None)
        } else {
            let why = resolution.why_exported_or_not();
            (
                format!("it leaves `{}`: {why}", cluster.name),
                inherited(resolution.export.winner(), "sets `export`"),
            )
        };
        let sees = format!("namespace `{}` sees it", question.from.namespace);
        let export_to = inherited(resolution.export_to.winner(), "sets `exportTo`");
        let consumers = inherited(resolution.consumers.winner(), "sets `consumers`");
        let stages = [
            (Stage::Export, ReachReason::NotExported, leaves, export),
            (Stage::Visibility, ReachReason::NotVisible, sees, export_to),
            (
                Stage::Consumers,
                ReachReason::Guardrail,
                format!("`{}` is admitted", question.from),
                consumers,
            ),
        ];
        let mut steps = Vec::new();
        for (stage, last_refusal, message, because) in stages {
            if verdict.reason <= last_refusal {
                let step = CallStep::new(stage, false, &verdict.message);
                steps.push(CallStep { because: verdict.because, ..step });
                break;
            }
            steps.push(CallStep {
                because: Vec::from_iter(because),
                ..CallStep::new(stage, true, &message)
            });
        }
        (steps, verdict.reason)
    }
}

fn as_map(labels: &Labels) -> std::collections::BTreeMap<String, String> {
    labels.iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}
