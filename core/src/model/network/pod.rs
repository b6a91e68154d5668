//! A Pod, or the pod template of a Deployment or the like: one end of a call.

use std::net::IpAddr;

use serde::Deserialize;

use super::Transport;
use super::port::ContainerPort;
use crate::base::{Fault, Labels, Name, Node, quoted, syntax};
use crate::model::{FromManifest, Injection, IpFamily, Kind, ObjectHeader, ObjectId, Port};

#[derive(Clone, Debug)]
pub(crate) struct Pod {
    /// For a template, that of the object that has it.
    pub header: ObjectHeader,
    pub labels: Labels,
    /// Unknown only in a pod that is [made up](Self::made_up).
    pub account: Option<Name>,
    pub node: Option<Name>,
    pub is_on_host_network: bool,
    /// Whether it has succeeded or failed. Its addresses may be another pod's by now.
    pub has_ended: bool,
    /// Whether it is known to have no address yet.
    pub is_pending: bool,
    /// One of each family that it has, and none in a manifest that was never applied.
    pub addresses: Vec<IpAddr>,
    /// Only those that have a name. None if they are unknown, as where a template has `${PORT}`.
    pub ports: Option<Vec<ContainerPort>>,
    pub injection: Injection,
    /// The Deployment whose template a Rollout uses. Such a one has no pods of its own here.
    pub template_of: Option<Name>,
}

const WORKLOAD_REF: &[&str] = &["spec", "workloadRef", "name"];

/// Where an object of `kind` has its pod template. A Pod is its own.
fn template_path(kind: Kind) -> &'static [&'static str] {
    match kind {
        Kind::Pod => &[],
        Kind::CronJob => &["spec", "jobTemplate", "spec", "template"],
        _ => &["spec", "template"],
    }
}

impl FromManifest for Pod {
    /// False for a patch. Only the pods of a Job need no labels.
    fn is_relevant(kind: Kind, node: &Node<'_>) -> bool {
        let has =
            |path: &[&str]| node.get(template_path(kind)).and_then(|it| it.get(path)).is_some();
        match kind {
            Kind::Pod => true,
            Kind::Job | Kind::CronJob => has(&["spec", "containers"]),
            _ => has(&["metadata", "labels"]) || node.get(WORKLOAD_REF).is_some(),
        }
    }

    fn read(header: ObjectHeader, node: &Node<'_>) -> Result<Self, Vec<Fault>> {
        if let Some(name) = node.text_at(WORKLOAD_REF).filter(|_| header.id.kind == Kind::Rollout) {
            let empty = Self::made_up(header.namespace(), Labels::default(), None);
            return Ok(Self { header, template_of: Some(name.into()), ..empty });
        }
        let path = template_path(header.id.kind);
        let (pod, manifest) = match node.get(path) {
            None => (node, syntax::read(node)?),
            Some(template) => (template, syntax::read_at(node, path)?),
        };
        let Manifest { metadata, spec, status } = manifest;
        let ports = match named_ports(pod) {
            Err(_) if header.id.kind != Kind::Pod => None,
            ports => Some(ports?),
        };
        let given = |text: Option<Name>| text.filter(|text| !text.is_empty());
        let account = given(spec.service_account_name).or_else(|| given(spec.service_account));
        let mut addresses: Vec<_> =
            status.pod_ip.into_iter().chain(status.pod_ips.iter().map(|it| it.ip)).collect();
        addresses.dedup();
        let has_started = !status.phase.is_empty() || !addresses.is_empty();
        Ok(Self {
            header,
            injection: Injection::read(pod, &metadata.labels, has_started),
            labels: metadata.labels,
            account: account.or_else(|| Some("default".into())),
            node: given(spec.node_name),
            is_on_host_network: spec.host_network,
            is_pending: status.phase == "Pending",
            has_ended: matches!(status.phase.as_str(), "Succeeded" | "Failed"),
            addresses: addresses.iter().map(IpAddr::to_canonical).collect(),
            ports,
            template_of: None,
        })
    }
}

fn named_ports(pod: &Node<'_>) -> Result<Vec<ContainerPort>, Vec<Fault>> {
    let Containers { containers, init_containers } = syntax::read_at(pod, &["spec"])?;
    let sidecars = init_containers.into_iter().filter(|it| it.restart_policy == "Always");
    let ports = containers.into_iter().chain(sidecars).flat_map(|it| it.ports);
    Ok(ports.filter(|port| !port.name.is_empty()).collect())
}

impl Pod {
    /// One that stands in for pods that the input lacks. It has no name.
    pub(crate) fn made_up(namespace: &str, labels: Labels, account: Option<&str>) -> Self {
        let (namespace, name) = (Some(namespace.into()), Name::default());
        let id = ObjectId { kind: Kind::Pod, group: "", namespace, name };
        Self {
            header: ObjectHeader::unwritten(id),
            injection: Injection::of_labels(&labels),
            labels,
            account: account.map(Name::from),
            node: None,
            is_on_host_network: false,
            has_ended: false,
            is_pending: false,
            addresses: Vec::new(),
            ports: None,
            template_of: None,
        }
    }

    pub(crate) fn is_made_up(&self) -> bool {
        self.header.name().is_empty()
    }

    /// Who it is, in words.
    pub(crate) fn described(&self) -> String {
        match self.header.id.kind {
            _ if self.is_made_up() => format!("a pod in `{}`", self.header.namespace()),
            Kind::Pod => quoted(&self.path()),
            _ => self.header.id.to_string(),
        }
    }

    pub(crate) fn address(&self, family: IpFamily) -> Option<IpAddr> {
        self.addresses.iter().copied().find(|address| IpFamily::of(*address) == family)
    }

    /// `NAMESPACE/NAME`.
    pub(crate) fn path(&self) -> String {
        format!("{}/{}", self.header.namespace(), self.header.name())
    }

    /// The number that `port` is on this pod.
    pub(crate) fn port(&self, port: &Port, protocol: Transport) -> Option<u16> {
        match port {
            Port::Number(number) => Some(*number),
            Port::Name(name) => (self.ports.iter().flatten())
                .find(|port| *port.name == **name && port.protocol == protocol)
                .map(|port| port.number),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Manifest {
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    labels: Labels,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    service_account_name: Option<Name>,
    /// The older spelling, which the API server still honours.
    service_account: Option<Name>,
    node_name: Option<Name>,
    host_network: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Containers {
    containers: Vec<Container>,
    init_containers: Vec<Container>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    ports: Vec<ContainerPort>,
    restart_policy: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    phase: String,
    #[serde(rename = "podIP")]
    pod_ip: Option<IpAddr>,
    #[serde(rename = "podIPs")]
    pod_ips: Vec<PodIp>,
}

#[derive(Deserialize)]
struct PodIp {
    ip: IpAddr,
}
