//! `reach`: judges one call by the Service's access policy, and says why in words.

mod lookup;
mod matrix;
mod pod;

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub(crate) use lookup::find_pod;
#[cfg(test)]
pub(crate) use matrix::{Matrix, ServiceAccess};
pub(crate) use matrix::{MatrixCell, MatrixWindow, matrix, matrix_cell};
pub(crate) use pod::destination::reach_from_pod;
pub use pod::{CallStep, EndpointVerdict, HostName, PodReach, Stage};

use crate::base::{
    Caller, Error, Labels, Related, ServiceName, Spanned, joined, listed, printable,
};
use crate::index::{Cluster, Fleet};
use crate::model::{AddressBook, Call, Consumers, Guardrail, Port, Subject};
use crate::policy::{Candidate, DecidingRule, ReachReason, Resolution, Resolver};

/// A call to ask about. What is left out is unknown, and meets no condition.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Call"))]
pub struct Reach {
    /// The caller. With one cluster it is in that one; with several, its cluster may be unknown.
    pub from: Caller,
    /// The Service. Without a cluster, the call goes through if any copy lets it.
    pub to: ServiceName,
    /// The Service port.
    pub port: Option<Port>,
    /// The source address.
    pub from_address: Option<IpAddr>,
    /// The destination address.
    pub to_address: Option<IpAddr>,
    /// All labels of the calling pod.
    pub from_labels: Option<BTreeMap<String, String>>,
    /// All labels of the serving pod.
    pub to_labels: Option<BTreeMap<String, String>>,
}

impl Reach {
    /// A call of which nothing is known but its two ends.
    pub fn new(from: Caller, to: ServiceName) -> Self {
        let (port, from_address, to_address, from_labels, to_labels) = Default::default();
        Self { from, to, port, from_address, to_address, from_labels, to_labels }
    }
}

/// Whether a call may go through, and why.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[non_exhaustive]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Verdict {
    /// Whether it may.
    pub allowed: bool,
    /// The first reason that fits.
    pub reason: ReachReason,
    /// The reason in words.
    pub message: String,
    /// The cluster of the copy of the Service that answered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<Arc<str>>,
    /// The rules behind the answer.
    #[serde(default)]
    pub because: Vec<Related>,
    /// For a call from a pod, each step on the way to the endpoint that it gets furthest with.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<CallStep>,
    /// For a call from a pod, how it fares with each endpoint, over each IP family.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub endpoints: Vec<EndpointVerdict>,
}

impl Verdict {
    pub(crate) fn new(reason: ReachReason, message: &str) -> Self {
        let message = printable(message).into_owned();
        let allowed = reason == ReachReason::Allowed;
        let (cluster, because, steps, endpoints) = Default::default();
        Self { allowed, reason, message, cluster, because, steps, endpoints }
    }
}

pub(crate) fn reach(fleet: &Fleet, call: &Reach) -> Result<Verdict, Error> {
    let clusters = fleet.valid_clusters(call.to.cluster.as_deref())?;
    let only = fleet.clusters.keys().next().filter(|_| fleet.clusters.len() == 1);
    let from = call.from.cluster.as_deref().or(only.map(|name| &**name));
    let verdicts = clusters.iter().rev().filter_map(|cluster| reach_copy(cluster, call, from));
    let best = verdicts.max_by_key(|verdict| (verdict.reason, verdict.cluster.as_deref() == from));
    Ok(best.unwrap_or_else(|| no_service(fleet, &call.to)))
}

fn no_service(fleet: &Fleet, wanted: &ServiceName) -> Verdict {
    let Error { message, help, .. } = fleet.no_such_service(wanted);
    let help = help.map(|help| format!("; {help}")).unwrap_or_default();
    Verdict::new(ReachReason::NoService, &format!("{message}{help}"))
}

/// Judges a call from the cluster `from` to this cluster's copy of the Service, if it has one.
fn reach_copy(cluster: &Cluster, reach: &Reach, from: Option<&str>) -> Option<Verdict> {
    let resolver = Resolver::new(cluster, &reach.to.namespace);
    let resolution = resolver.resolve(resolver.objects.services.get(reach.to.name.as_str())?);
    let labels = |labels: &Option<_>| labels.as_ref().map(Labels::from_iter::<&BTreeMap<_, _>>);
    let (pod, endpoint) = (labels(&reach.from_labels), labels(&reach.to_labels));
    let source = reach.from_address.map(|address| address.to_canonical());
    let nodes =
        cluster.nodes.values().filter(|node| node.addresses.iter().any(|a| Some(*a) == source));
    let call = Call {
        is_local: from == Some(&cluster.name),
        cluster: from.map(|name| resolver.rules.cluster_named(name)).unwrap_or_default(),
        namespace: cluster.namespace(&reach.from.namespace),
        service_account: reach.from.service_account.as_deref(),
        pod: Subject::nameless(pod.as_ref()),
        nodes: &nodes.map(|node| node.subject()).collect::<Vec<_>>(),
        source,
        endpoint: Subject::nameless(endpoint.as_ref()),
        destination: reach.to_address,
        port: reach.port.as_ref().and_then(|port| port.number(&resolution.service.ports)),
    };
    let book = &resolver.rules.spec().named_addresses;
    let is_unknown_name = reach.port.is_some() && call.port.is_none();
    let (reason, rule) = if is_unknown_name && !resolution.service.ports.is_empty() {
        (ReachReason::NoPort, None)
    } else {
        resolution.access_policy().judge(&call, book)
    };
    let judged =
        JudgedCall { cluster: &cluster.name, reach, resolution: &resolution, call: &call, book };
    let (message, because) = judged.tell(reason, rule);
    Some(Verdict { cluster: Some(cluster.name.clone()), because, ..Verdict::new(reason, &message) })
}

/// A call that was judged.
struct JudgedCall<'t> {
    cluster: &'t str,
    reach: &'t Reach,
    resolution: &'t Resolution<'t>,
    call: &'t Call<'t>,
    book: &'t AddressBook,
}

impl JudgedCall<'_> {
    fn tell(&self, reason: ReachReason, rule: Option<DecidingRule<'_>>) -> (String, Vec<Related>) {
        let Self { reach: Reach { from, to, port, .. }, resolution, cluster, call, .. } = self;
        let service = format!("`{}/{}`", to.namespace, to.name);
        let export_to = || inherited(resolution.export_to.winner(), "sets `exportTo`");
        let consumers = resolution.consumers.winner();
        match (reason, rule) {
            (ReachReason::NoPort | ReachReason::NoService, _) => {
                let ports = listed(resolution.service.ports.iter().map(ToString::to_string));
                let only = if ports.is_empty() { ports } else { format!(", only {ports}") };
                (format!("{service} has no port `{}`{only}", joined(port, "")), Vec::new())
            }
            (ReachReason::NotExported, _) => {
                let caller = call.cluster.name.map_or_else(
                    || "the caller's cluster is unknown".to_owned(),
                    |name| format!("the caller is in `{name}`"),
                );
                let why = resolution.why_exported_or_not();
                let message = format!("{caller}, and {service} does not leave `{cluster}`: {why}");
                let export = resolution.export.winner();
                let cuts = resolution.enforcing().filter(|rule| rule.export_limit() < export.value);
                let cuts = cuts.filter_map(|rule| limited(rule, rule.limits.export.as_ref()));
                (message, inherited(export, "sets `export`").into_iter().chain(cuts).collect())
            }
            (ReachReason::NotVisible, rule) => {
                let because = match rule {
                    Some(DecidingRule::Guardrail(rule)) => {
                        limited(rule, rule.limits.export_to.as_ref())
                    }
                    _ => export_to(),
                };
                let by = rule.map(by_guardrail).unwrap_or_default();
                let message =
                    format!("{service} is hidden from namespace `{}`{by}", from.namespace);
                (message, Vec::from_iter(because))
            }
            (ReachReason::Guardrail, Some(by @ DecidingRule::Guardrail(rule))) => {
                let limit = rule.limits.consumers.as_ref();
                let unmet = limit.map(|limit| self.unmet(&limit.value)).unwrap_or_default();
                let message =
                    format!("{service} is closed to `{from}` ({unmet}){}", by_guardrail(by));
                (message, Vec::from_iter(limited(rule, limit)))
            }
            (ReachReason::NoConsumerMatch | ReachReason::Guardrail, _) => (
                format!("`{from}` is no consumer of {service} ({})", self.unmet(consumers.value)),
                Vec::from_iter(inherited(consumers, "sets `consumers`")),
            ),
            (ReachReason::NoEndpoint | ReachReason::NetworkPolicy | ReachReason::Allowed, _) => {
                let entry = consumers.value.position(call, &resolution.service.ports, self.book);
                let entry = format!("has the matching entry, {}", entry.unwrap_or(0) + 1);
                let export = inherited(resolution.export.winner(), "sets `export`");
                let because =
                    [export.filter(|_| !call.is_local), export_to(), inherited(consumers, &entry)];
                let message = format!("`{from}` may call {service} in `{cluster}`");
                (message, because.into_iter().flatten().collect())
            }
        }
    }

    fn unmet(&self, consumers: &Consumers) -> String {
        let unmet = consumers.unmet(self.call, &self.resolution.service.ports, self.book);
        match unmet.as_slice() {
            [] => "`consumers` is empty".to_owned(),
            [only] => format!("the call does not meet `{only}`"),
            _ => {
                let mut each =
                    unmet.iter().zip(1..).map(|(field, n)| format!("entry {n} on `{field}`"));
                let shown = joined(each.by_ref().take(5), ", ");
                format!("the call fails {shown}{}", each.next().map_or("", |_| ", and so on"))
            }
        }
    }
}

fn by_guardrail(rule: DecidingRule<'_>) -> String {
    match rule {
        DecidingRule::Inherited => String::new(),
        DecidingRule::Guardrail(guardrail) => format!(" by {}", guardrail.cited()),
    }
}

pub(crate) fn inherited<T>(candidate: &Candidate<'_, T>, what: &str) -> Option<Related> {
    Some(Related::new(candidate.place()?, format!("{} {what}", candidate.object()?.id)))
}

fn limited<T>(guardrail: &Guardrail, limit: Option<&Spanned<T>>) -> Option<Related> {
    Some(Related::new(
        guardrail.header.place_of(limit?.span),
        format!("{} limits it", guardrail.header.id),
    ))
}
