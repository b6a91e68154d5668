//! MeshConfig: the settings of Istio's that decisions start from.

use std::sync::Arc;

use serde::Deserialize;

use crate::labels::{GLOBAL, Labels};
use crate::name::{Name, NamespaceName, is_dns_label};
use crate::object::{Head, Kind, Written};
use crate::rule::{Audience, LabelSelector, Match, Selector, Subject};
use crate::syntax::{self, Fault, Node, Span, Value};
use crate::text::listed;

/// An object that may hold the MeshConfig. Any tenant can write one, so its faults count only if
/// it is the one that is chosen.
#[derive(Debug)]
pub(crate) struct MeshConfigSource {
    pub head: Head,
    pub config: Result<Arc<MeshConfig>, Vec<Fault>>,
}

#[derive(Debug)]
pub(crate) struct MeshConfig {
    pub head: Head,
    pub root_namespace: Option<Name>,
    /// The host of `defaultConfig.discoveryAddress`.
    pub discovery_host: Option<String>,
    pub service_export_to: Option<Written<Arc<Audience>>>,
    virtual_service_export_to: Option<Written<Arc<Audience>>>,
    destination_rule_export_to: Option<Written<Arc<Audience>>>,
    /// The hosts of `serviceSettings` in order, each with whether it is cluster-local.
    pub hosts: Vec<Written<(String, bool)>>,
    pub discovery_selectors: Written<Vec<Selector>>,
    /// The namespace and Service selectors of the `GLOBAL` scopes, if there is a list of scopes.
    pub global_scopes: Option<Written<Vec<(Selector, Selector)>>>,
    /// Settings that do not do what they seem to.
    pub quirks: Vec<Fault>,
}

impl MeshConfigSource {
    /// False for the many ConfigMaps that hold something else, and for an IstioOperator that only
    /// installs a gateway.
    pub(crate) fn may_concern_us(kind: Kind, node: &Node<'_>) -> bool {
        match kind {
            Kind::ConfigMap => node.entry(&["data", "mesh"]).is_some(),
            Kind::IstioOperator => node.get(&["spec", "meshConfig"]).is_some(),
            _ => true,
        }
    }

    pub(crate) fn read(head: Head, node: &Node<'_>) -> Self {
        let empty = Node::default();
        let config = if head.id.kind == Kind::ConfigMap {
            embedded(node).and_then(|mesh| MeshConfig::read(head.clone(), &mesh))
        } else {
            MeshConfig::read(head.clone(), node.get(&["spec", "meshConfig"]).unwrap_or(&empty))
        };
        Self { head, config: config.map(Arc::new) }
    }
}

/// Parses a ConfigMap's key `mesh`, keeping positions in the outer file where that is possible.
fn embedded<'n>(config_map: &'n Node<'_>) -> Result<Node<'n>, Vec<Fault>> {
    let key = config_map.span_of(&["data", "mesh"]);
    let Some(outer) = config_map.get(&["data", "mesh"]) else { return Ok(Node::default()) };
    let to_outer = |inner: Span| match outer.value {
        Value::Block(_) => Span {
            line: key.line.saturating_add(inner.line),
            column: outer.span.column.saturating_add(inner.column).saturating_sub(1),
            ..inner
        },
        _ => key,
    };
    let not_text = || vec![Fault::new("`data.mesh` is not text").help("write `mesh: |`").at(key)];
    let mut mesh = syntax::parse_one(outer.text().ok_or_else(not_text)?).map_err(|mut fault| {
        fault.span = fault.span.map(to_outer);
        vec![fault]
    })?;
    mesh.relocate(&to_outer);
    Ok(mesh)
}

impl MeshConfig {
    fn read(head: Head, node: &Node<'_>) -> Result<Self, Vec<Fault>> {
        let spec: Spec = syntax::read(node)?;
        let mut quirks = Vec::new();
        let mut default = |key: &str, entries: &[String]| {
            let span = field(node, key).span;
            let is_junk = |e: &&String| !matches!(e.as_str(), "*" | "." | "~") && !is_dns_label(e);
            if entries.iter().any(|entry| is_junk(&entry)) {
                let junk = listed(entries.iter().filter(is_junk));
                quirks.push(
                    Fault::new(format!("in `{key}`, {junk} can reach no namespace")).at(span),
                );
            }
            (!entries.is_empty())
                .then(|| Written { value: Audience::as_istio_reads(entries).into(), span })
        };
        let service_export_to = default("defaultServiceExportTo", &spec.default_service_export_to);
        let virtual_service_export_to =
            default("defaultVirtualServiceExportTo", &spec.default_virtual_service_export_to);
        let destination_rule_export_to = destination_rule_default(node, &spec, &mut quirks);

        let settings =
            spec.service_settings.into_iter().zip(field(node, "serviceSettings").elements);
        let hosts = settings.flat_map(|(entry, written)| {
            let written = written.list(&["hosts"]);
            let local = entry.settings.cluster_local;
            let hosts = entry.hosts.into_iter().zip(written);
            hosts.map(move |(host, node)| Written { value: (host, local), span: node.span })
        });
        let discovery_selectors =
            spec.discovery_selectors.into_iter().map(Selector::from).collect();
        let discovery_host = spec.default_config.discovery_address;
        Ok(Self {
            head,
            root_namespace: spec.root_namespace.map(|name| name.0),
            discovery_host: discovery_host
                .split(':')
                .next()
                .filter(|h| !h.is_empty())
                .map(Into::into),
            service_export_to,
            virtual_service_export_to,
            destination_rule_export_to,
            hosts: hosts.collect(),
            discovery_selectors: Written {
                value: discovery_selectors,
                span: field(node, "discoverySelectors").span,
            },
            global_scopes: spec
                .service_scope_configs
                .map(|all| global_scopes(node, all, &mut quirks)),
            quirks,
        })
    }

    /// What an object of `kind` is exported to when it does not say.
    pub(crate) fn default_export_to(&self, kind: Kind) -> Option<&Written<Arc<Audience>>> {
        match kind {
            Kind::VirtualService => self.virtual_service_export_to.as_ref(),
            Kind::DestinationRule => self.destination_rule_export_to.as_ref(),
            _ => self.service_export_to.as_ref(),
        }
    }

    /// Whether istiod watches the namespace at all.
    pub(crate) fn discovers(&self, namespace: Subject<'_>) -> Match {
        match self.discovery_selectors.value.as_slice() {
            [] => Match::Yes,
            selectors => Match::any(selectors.iter().map(|selector| selector.matches(namespace))),
        }
    }

    /// Whether an ambient mesh with this configuration, or with none, exports a Service.
    pub(crate) fn is_global(
        config: Option<&Self>,
        namespace: Subject<'_>,
        labels: &Labels,
    ) -> Match {
        match config.and_then(|config| config.global_scopes.as_ref()) {
            Some(scopes) => Match::any(scopes.value.iter().map(|(namespaces, services)| {
                namespaces.matches(namespace).min(services.matches(Subject::nameless(Some(labels))))
            })),
            None if labels.get(GLOBAL) == Some("true") => Match::Yes,
            None => Match::No,
        }
    }
}

/// Of this default Istio honours only `.`, and takes anything else for `*`.
fn destination_rule_default(
    node: &Node<'_>,
    spec: &Spec,
    quirks: &mut Vec<Fault>,
) -> Option<Written<Arc<Audience>>> {
    let entries = &spec.default_destination_rule_export_to;
    let span = field(node, "defaultDestinationRuleExportTo").span;
    let is_private = entries.iter().any(|entry| entry == ".");
    let value = if is_private { Audience::private() } else { Audience::everyone() };
    if entries.iter().any(|entry| *entry != value.to_string()) {
        let cause = format!("`defaultDestinationRuleExportTo` acts as `{value}`");
        let help = "Istio honours only `.` in this default; set `exportTo` on each DestinationRule";
        quirks.push(Fault::new(cause).help(help).at(span));
    }
    (!entries.is_empty()).then(|| Written { value: value.clone().into(), span })
}

fn global_scopes(
    node: &Node<'_>,
    scopes: Vec<ScopeConfig>,
    quirks: &mut Vec<Fault>,
) -> Written<Vec<(Selector, Selector)>> {
    let list = field(node, "serviceScopeConfigs");
    let mut global = Vec::new();
    for (config, written) in scopes.into_iter().zip(list.elements) {
        if config.scope == Scope::Global {
            global.push((config.namespace_selector.into(), config.services_selector.into()));
        } else {
            let fault = Fault::new("a `LOCAL` entry of `serviceScopeConfigs` excludes nothing")
                .help("a Service that matches any `GLOBAL` entry is global; narrow those");
            quirks.push(fault.at(written.span_of(&["scope"])));
        }
    }
    Written { value: global, span: list.span }
}

struct Field<'n, 'a> {
    span: Span,
    elements: &'n [Node<'a>],
}

/// A top-level list, by its name in camel case. Protobuf's JSON allows snake case too.
fn field<'n, 'a>(node: &'n Node<'a>, key: &str) -> Field<'n, 'a> {
    let found = node.entries().iter().rfind(|e| e.key.replace('_', "").eq_ignore_ascii_case(key));
    Field {
        span: found.map_or(node.span, syntax::Entry::span),
        elements: found.map_or(&[], |entry| entry.node.elements()),
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    #[serde(alias = "root_namespace")]
    root_namespace: Option<NamespaceName>,
    #[serde(alias = "default_config")]
    default_config: ProxyConfig,
    #[serde(alias = "default_service_export_to")]
    default_service_export_to: Vec<String>,
    #[serde(alias = "default_virtual_service_export_to")]
    default_virtual_service_export_to: Vec<String>,
    #[serde(alias = "default_destination_rule_export_to")]
    default_destination_rule_export_to: Vec<String>,
    #[serde(alias = "service_settings")]
    service_settings: Vec<ServiceSettings>,
    #[serde(alias = "discovery_selectors")]
    discovery_selectors: Vec<LabelSelector>,
    #[serde(alias = "service_scope_configs")]
    service_scope_configs: Option<Vec<ScopeConfig>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ProxyConfig {
    #[serde(alias = "discovery_address")]
    discovery_address: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ServiceSettings {
    settings: HostSettings,
    hosts: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct HostSettings {
    #[serde(alias = "cluster_local")]
    cluster_local: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ScopeConfig {
    #[serde(alias = "namespace_selector")]
    namespace_selector: LabelSelector,
    #[serde(alias = "services_selector")]
    services_selector: LabelSelector,
    scope: Scope,
}

#[derive(Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum Scope {
    #[default]
    Local,
    Global,
}
