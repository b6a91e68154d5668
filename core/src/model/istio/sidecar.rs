//! Sidecar: which hosts istiod tells a namespace's sidecars about.

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::base::{Fault, Labels, Node, Span, Spanned, quoted, syntax};
use crate::model::{FromManifest, ObjectHeader, host};

#[derive(Debug)]
pub(crate) struct Sidecar {
    pub header: ObjectHeader,
    pub created: Option<Box<str>>,
    /// None for the Sidecar of a whole namespace.
    pub selector: Option<Labels>,
    /// Without any, it imports everything.
    pub egress: Vec<EgressListener>,
    /// Whether it refuses calls to hosts that it does not know. None where the MeshConfig decides.
    pub is_registry_only: Option<Spanned<bool>>,
}

#[derive(Debug)]
pub(crate) struct EgressListener {
    /// The only Service port that it imports.
    pub port: Option<u16>,
    hosts: Vec<EgressHost>,
    /// Of `hosts`.
    pub span: Span,
}

/// `[~]NAMESPACE/HOST`.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
struct EgressHost {
    excludes: bool,
    namespace: String,
    host: String,
}

impl TryFrom<String> for EgressHost {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let parts = text.split_once('/').filter(|(_, host)| !host.contains('/'));
        let (namespace, host) = parts.ok_or_else(|| {
            format!("{} is not `NAMESPACE/HOST`; write it as in `shop/*`", quoted(&text))
        })?;
        let (excludes, namespace) = match namespace.strip_prefix('~') {
            Some("") => (true, "*"),
            Some(namespace) => (true, namespace),
            None => (false, namespace),
        };
        Ok(Self { excludes, namespace: namespace.to_owned(), host: host.to_owned() })
    }
}

impl Sidecar {
    /// Whether it is plain from their text that `other` lets its proxies reach all that this does.
    pub(crate) fn imports_no_more_than(&self, other: &Self) -> bool {
        let [is_closed, was_closed] =
            [self, other].map(|it| it.is_registry_only.as_ref().map(|it| it.value));
        let has = |own: &EgressListener| other.egress.iter().any(|wider| own.is_within(wider));
        (is_closed == was_closed || is_closed == Some(true) || was_closed == Some(false))
            && (other.egress.is_empty() || !self.egress.is_empty() && self.egress.iter().all(has))
    }
}

impl EgressListener {
    fn is_within(&self, wider: &Self) -> bool {
        let has = |all: &[EgressHost], one: &EgressHost| {
            all.iter().any(|it| {
                it.excludes == one.excludes
                    && (it.namespace == "*" || it.namespace == one.namespace)
                    && host::covers(&it.host, &one.host)
            })
        };
        wider.port.is_none_or(|port| self.port == Some(port))
            && self.hosts.iter().all(|it| it.excludes || has(&wider.hosts, it))
            && wider.hosts.iter().all(|it| !it.excludes || has(&self.hosts, it))
    }

    /// Whether it gives a proxy in `caller` the Service or ServiceEntry for `host` in `namespace`.
    pub(crate) fn imports(&self, caller: &str, namespace: &str, host: &str) -> bool {
        self.selects(caller, namespace, host, host::covers)
    }

    /// The same for a host of a VirtualService, which may be wider than the entry that imports it.
    pub(crate) fn imports_route(&self, caller: &str, namespace: &str, host: &str) -> bool {
        self.selects(caller, namespace, host, host::overlap)
    }

    fn selects(
        &self,
        caller: &str,
        namespace: &str,
        host: &str,
        fits: fn(&str, &str) -> bool,
    ) -> bool {
        let entries = || {
            self.hosts.iter().filter(|entry| match entry.namespace.as_str() {
                "*" => true,
                "." => namespace == caller,
                name => namespace == name,
            })
        };
        entries().any(|entry| !entry.excludes && fits(&entry.host, host))
            && !entries().any(|entry| entry.excludes && host::covers(&entry.host, host))
    }
}

impl FromManifest for Sidecar {
    fn read(header: ObjectHeader, node: &Node<'_>) -> Result<Self, Vec<Fault>> {
        let spec: Spec = syntax::read_at(node, &["spec"])?;
        let listeners = spec.egress.into_iter().zip(node.list(&["spec", "egress"]));
        let listener = |(ListenerSpec { port, hosts, .. }, written): (_, &Node<'_>)| {
            let is_proxy = port.protocol.eq_ignore_ascii_case("HTTP_PROXY");
            let port = Some(port.number).filter(|number| *number > 0 && !is_proxy);
            EgressListener { port, hosts, span: written.span_of(&["hosts"]) }
        };
        Ok(Self {
            header,
            created: node.text_at(&["metadata", "creationTimestamp"]).map(Box::from),
            selector: spec.workload_selector.map(|selector| selector.labels),
            egress: listeners.map(listener).collect(),
            is_registry_only: spec.outbound_traffic_policy.map(|policy| Spanned {
                value: policy.mode == OutboundMode::RegistryOnly,
                span: node.span_of(&["spec", "outboundTrafficPolicy", "mode"]),
            }),
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Spec {
    workload_selector: Option<WorkloadSelector>,
    egress: Vec<ListenerSpec>,
    outbound_traffic_policy: Option<OutboundPolicy>,
    #[serde(rename = "ingress")]
    _ingress: IgnoredAny,
    #[serde(rename = "inboundConnectionPool")]
    _pool: IgnoredAny,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct WorkloadSelector {
    labels: Labels,
}

#[derive(Deserialize)]
struct ListenerSpec {
    #[serde(default)]
    port: PortSpec,
    hosts: Vec<EgressHost>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PortSpec {
    number: u16,
    protocol: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OutboundPolicy {
    mode: OutboundMode,
}

#[derive(Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum OutboundMode {
    /// It is the first in Istio's API, and so holds where a policy has no mode.
    #[default]
    RegistryOnly,
    AllowAny,
    AllowAnyDynamicDns,
}
