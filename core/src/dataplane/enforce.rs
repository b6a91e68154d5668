//! The running filter: it finds the Service, fills in the call, and asks the access policy.

use std::mem;
use std::net::IpAddr;
use std::sync::Arc;

use smallvec::SmallVec;

use super::caller::{Callers, Credentials};
use super::connections::{AllowedConnections, Witness};
use super::proxy::{Facts, Pod};
use super::served::{Ruling, ServedService, SharedPorts};
use super::{
    Config, EgressGuard, Forwarding, Key, Labelled, Map, Protocol, Proxy, Role, egress, host,
    workload,
};
use crate::base::{Error, Time};
use crate::model::{Call, Port, Subject};
use crate::policy::ReachReason;

/// Each has a counter, in this order.
const REASONS: [ReachReason; 8] = [
    ReachReason::NoService,
    ReachReason::NoPort,
    ReachReason::NotExported,
    ReachReason::NotVisible,
    ReachReason::NoConsumerMatch,
    ReachReason::Guardrail,
    ReachReason::Allowed,
    ReachReason::NetworkPolicy,
];

/// A moment at which the proxy asks the filter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// A connection is accepted. Its TLS handshake has not begun, and no backend is dialled.
    Accepted,
    /// The backend sends data, perhaps before the handshake has ended.
    BackendData,
    /// The caller sends data, or a request's headers.
    CallerData,
}

/// What the proxy is to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Go on, and ask again at the next event. This is never the answer to the caller's data.
    Undecided,
    /// Go on, and ask no more.
    Pass,
    /// Answer 403, or close the connection.
    Refuse,
}

/// A configuration, compiled for one proxy.
#[derive(Debug)]
pub struct Filter {
    /// Its access policies and Services have moved to `services`.
    config: Config,
    pod: Pod,
    callers: Callers,
    /// The Services that this proxy serves or, as its pod's labels change, may come to serve.
    services: Vec<ServedService>,
    /// For a sidecar, the positions of those that are known to be in front of its pod.
    own: Vec<usize>,
    /// Their positions by `NAME.NAMESPACE`, and by `NAME` for those of the proxy's own namespace.
    hosts: Map<Key, usize>,
    nodes: Map<IpAddr, Vec<Labelled>>,
    egress: Option<EgressGuard>,
    allowed: AllowedConnections,
    /// Each of [`REASONS`] as the access log has it.
    reasons: [String; REASONS.len()],
}

impl Filter {
    /// Compiles the JSON of a [`Config`] for the proxy's own pod.
    pub fn new(json: &[u8], proxy: &dyn Proxy) -> Result<Self, Error> {
        let pod = Pod::of(proxy);
        let mut config = Config::parse(json)?.into_that_of(pod.cluster.as_deref()).unpacked()?;
        let egress = egress::guard(&mut config)?;
        // Unlike what was parsed, a copy has no spare capacity, and its parts lie together.
        let gates: Vec<_> = mem::take(&mut config.gates).iter().cloned().map(Arc::new).collect();
        let mut entries = mem::take(&mut config.services);
        let own = match config.role {
            Role::Sidecar if config.serves_all => (0..entries.len()).collect(),
            Role::Sidecar => workload::keep_own(&mut entries, &pod)?,
            _ => Vec::new(),
        };
        let (mut services, mut hosts) = (Vec::new(), Map::default());
        let mut ports = SharedPorts::default();
        for entry in entries {
            let (namespace, name) = (&*entry.namespace, &*entry.name);
            if hosts
                .insert(Key::from(format!("{name}.{namespace}").as_bytes()), services.len())
                .is_some()
            {
                return Err(Error::new(format!("it has `{namespace}/{name}` twice")));
            }
            if pod.namespace.as_deref() == Some(namespace) {
                hosts.insert(name.as_bytes().into(), services.len());
            }
            services.push(ServedService::new(entry, &gates, &mut ports)?);
        }
        let mut nodes = Map::<_, Vec<_>>::default();
        for node in mem::take(&mut config.nodes) {
            for address in &node.addresses {
                nodes.entry(*address).or_default().push(node.clone());
            }
        }
        let (callers, reasons) = (Callers::new(&config), REASONS.map(|reason| reason.to_string()));
        let is_http_sidecar = (config.role, config.protocol) == (Role::Sidecar, Protocol::Http);
        let asks_who_calls = services.iter().any(|service| !service.is_open);
        let allowed = AllowedConnections::new(is_http_sidecar && asks_who_calls);
        Ok(Self { config, pod, callers, services, own, hosts, nodes, egress, allowed, reasons })
    }

    /// The filter chain that it is meant for.
    pub fn protocol(&self) -> Protocol {
        self.config.protocol
    }

    /// The names of the counters, in the order that [`Proxy::count`] goes by.
    pub fn counters(&self) -> Vec<String> {
        let fate = if self.config.audit { "audited" } else { "refused" };
        let name = |reason| match reason {
            ReachReason::Allowed => "exportgate.allowed".to_owned(),
            reason => format!("exportgate.{fate}.{reason}"),
        };
        REASONS.map(name).into()
    }

    /// Judges a request or a connection, if enough is known by now, and records the answer.
    pub fn on(&self, event: Event, proxy: &dyn Proxy) -> Step {
        let connection = self.allowed.id(proxy);
        if connection.is_some_and(|id| self.allowed.contains(id)) {
            return self.record((ReachReason::Allowed, None), proxy);
        }
        let witness = Witness::new(proxy);
        let facts = Facts::new(if connection.is_some() { &witness } else { proxy }, &self.config);
        if event == Event::Accepted && self.config.before_http {
            facts.leave_source();
        }
        if !self.knows_enough(event, &facts) {
            return Step::Undecided;
        }
        if self.is_not_ours(&facts) {
            return Step::Pass;
        }
        let ruling = self.judge(&facts);
        if let (Some(id), ReachReason::Allowed) = (connection, ruling.0) {
            self.allowed.note(id, &witness);
        }
        self.record(ruling, proxy)
    }

    /// Counts a ruling, and leaves the grounds of a refusal for the access log.
    fn record(&self, (reason, rule): Ruling<'_>, proxy: &dyn Proxy) -> Step {
        let counter = REASONS.iter().position(|counted| *counted == reason);
        if let Some(counter) = counter {
            proxy.count(counter);
        }
        if reason == ReachReason::Allowed {
            return Step::Pass;
        }
        if let Some(reason) = counter.and_then(|counter| self.reasons.get(counter)) {
            proxy.set_property("exportgate.reason", reason.as_bytes());
        }
        if let Some(rule) = rule {
            proxy.set_property("exportgate.rule", rule.as_bytes());
        }
        if self.config.audit { Step::Pass } else { Step::Refuse }
    }

    /// Whether all that can be known of the caller is known.
    fn knows_enough(&self, event: Event, facts: &Facts<'_>) -> bool {
        let awaits_claims = || self.config.trust_peer_metadata && facts.claimed_cluster().is_none();
        match event {
            _ if matches!(self.config.role, Role::Passthrough | Role::Egress) => true,
            // Envoy closes a connection that has no route before any later event.
            Event::Accepted => {
                self.config.routes_by_sni
                    && (!facts.awaits_certificate() || self.find(facts).is_none())
            }
            Event::BackendData => !facts.awaits_certificate() && !awaits_claims(),
            Event::CallerData => true,
        }
    }

    /// Whether the port is exempt, or the HTTP filter will judge, and can answer with a status.
    fn is_not_ours(&self, facts: &Facts<'_>) -> bool {
        let Config { exempt_ports, before_http, .. } = &self.config;
        let is_http = |local| {
            workload::may_speak_http(self.own_services(), &local, &self.pod)
                .or_else(|| workload::may_speak_http(self.services.iter(), &local, &self.pod))
                .unwrap_or_default()
        };
        exempt_ports.iter().any(|exempt| facts.local_port() == Some(*exempt))
            // A TCP proxy has chosen its cluster by now, so without one HTTP comes next.
            || *before_http
                && self.workload_port(facts).is_some_and(is_http)
                && facts.upstream_cluster().is_none()
    }

    fn judge(&self, facts: &Facts<'_>) -> Ruling<'_> {
        if let Some(guard) = &self.egress {
            return egress::judge(guard, facts, self.config.protocol);
        }
        let book = &self.config.named_addresses;
        if self.config.role == Role::Sidecar {
            let Some(local) = self.workload_port(facts) else { return (ReachReason::NoPort, None) };
            let services = self.services_of_pod(facts);
            let now = time_for(&services, facts);
            return self.with_call(facts, &services, |call| {
                let call = Call { endpoint: Subject::nameless(self.pod.labels.as_ref()), ..call };
                workload::judge(&services, &local, &self.pod, &call, book, now)
            });
        }
        let Some((service, port)) = self.find(facts) else { return (ReachReason::NoService, None) };
        let now = time_for(&[service], facts);
        let judge = |call: Call<'_>| service.judge(&Call { port, ..call }, book, now);
        let ruling = self.with_call(facts, &[service], judge);
        let is_forwarded = self.config.forwarding.is_some() && ruling.0 == ReachReason::Allowed;
        if is_forwarded && !service.name_as_upstream(port, &self.config.cluster_domain, facts.proxy)
        {
            return (ReachReason::NoPort, None);
        }
        ruling
    }

    fn own_services(&self) -> impl Iterator<Item = &ServedService> {
        self.own.iter().filter_map(|position| self.services.get(*position))
    }

    /// A proxy keeps the labels that its pod started with. istiod follows them as they change, as
    /// they do when a database fails over, so its list adds the Services that select the pod now.
    fn services_of_pod(&self, facts: &Facts<'_>) -> SmallVec<[&ServedService; 4]> {
        let mut services: SmallVec<_> = self.own_services().collect();
        if services.len() < self.services.len() {
            let listed = facts.listed_services();
            let positions = listed.iter().filter_map(|key| self.hosts.get(key.as_bytes()));
            let others = positions.filter(|position| !self.own.contains(position));
            services.extend(others.filter_map(|position| self.services.get(*position)));
        }
        services
    }

    fn workload_port(&self, facts: &Facts<'_>) -> Option<Port> {
        self.config.target_port.clone().or_else(|| facts.local_port().map(Port::Number))
    }

    /// The Service and its port: by Istio's name for the route's cluster, or else by the host.
    fn find(&self, facts: &Facts<'_>) -> Option<(&ServedService, Option<u16>)> {
        let Config { role, protocol, cluster_domain, forwarding, .. } = &self.config;
        let served = |key: &str| self.services.get(*self.hosts.get(key.as_bytes())?);
        let routed = (*role == Role::Gateway).then(|| facts.upstream_cluster()).flatten();
        let (name, is_istio) = if let Some(name) = routed.filter(|it| host::is_istio_cluster(it)) {
            (name, true)
        } else {
            let name = facts.host(*protocol)?;
            let is_istio = *protocol == Protocol::Tcp && host::is_istio_cluster(&name);
            (name, is_istio)
        };
        if is_istio {
            let target = host::parse_istio(&name, cluster_domain)?;
            return Some((served(target.key)?, target.port));
        }
        let target = host::parse_host(&name, cluster_domain)?;
        let service = served(target.key)?;
        let Some(Forwarding { dialled_port }) = *forwarding else {
            return Some((
                service,
                service.port_meant(target.port, *protocol, || facts.local_port()),
            ));
        };
        // Only Services are forwarded to, so the name of one pod leads nowhere.
        (name.starts_with(target.key))
            .then(|| (service, service.port_meant(target.port, *protocol, || dialled_port)))
    }

    /// Asks the proxy for as much of the call as `services` have conditions on.
    fn with_call<T>(
        &self,
        facts: &Facts<'_>,
        services: &[&ServedService],
        judge: impl FnOnce(Call<'_>) -> T,
    ) -> T {
        if services.iter().all(|service| service.is_open) {
            return judge(Call::default());
        }
        let credentials = Credentials::read(facts, &self.config);
        let call = self.callers.call(&credentials, facts, &self.config);
        if !services.iter().any(|service| service.reads_addresses) {
            return judge(call);
        }
        let source = facts.source();
        let nodes = source.and_then(|source| self.nodes.get(&source)).into_iter().flatten();
        let nodes: Vec<_> =
            nodes.map(|node| Subject::named(&node.name, Some(&node.labels))).collect();
        let destination = facts.destination().map(|address| address.ip());
        judge(Call { source, destination, nodes: &nodes, ..call })
    }
}

/// Asks the proxy for the time only where an exception that lapses has a say.
fn time_for(services: &[&ServedService], facts: &Facts<'_>) -> Option<Time> {
    services.iter().any(|service| service.is_dated()).then(|| facts.proxy.now())?
}
