//! MeshConfig: the settings of Istio's that decisions start from.

use std::sync::Arc;

use serde::Deserialize;

use crate::base::{
    Fault, GLOBAL, Labels, Name, NamespaceName, Node, Span, Spanned, is_dns_label, listed, syntax,
};
use crate::model::{
    ExportTo, Kind, LabelSelector, Match, ObjectHeader, Selector, Subject, TrafficSettings,
};

/// What holds for the fields that a MeshConfig leaves out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Defaults {
    /// istiod's own, in which no Service is global. A ConfigMap has no others.
    Sidecars,
    /// Those of Istio's profile `ambient`, in which the label `istio.io/global` makes one global.
    Ambient,
    /// Those of a profile that is chosen at install time, and taken to be the ExportMesh's.
    Unknown,
}

#[derive(Debug)]
pub(crate) struct MeshConfig {
    pub header: ObjectHeader,
    pub defaults: Defaults,
    pub root_namespace: Option<Name>,
    /// The host of `defaultConfig.discoveryAddress`.
    pub discovery_host: Option<String>,
    pub service_export_to: Option<Spanned<Arc<ExportTo>>>,
    virtual_service_export_to: Option<Spanned<Arc<ExportTo>>>,
    destination_rule_export_to: Option<Spanned<Arc<ExportTo>>>,
    /// The hosts of `serviceSettings` in order, each with whether it is cluster-local.
    pub hosts: Vec<Spanned<(String, bool)>>,
    pub discovery_selectors: Spanned<Vec<Selector>>,
    /// The namespace and Service selectors of the `GLOBAL` scopes, if there is a list of scopes.
    pub global_scopes: Option<Spanned<Vec<(Selector, Selector)>>>,
    pub traffic: TrafficSettings,
    /// Settings that do not do what they seem to.
    pub quirks: Vec<Fault>,
}

impl MeshConfig {
    pub(super) fn read(
        header: ObjectHeader,
        node: &Node<'_>,
        defaults: Defaults,
    ) -> Result<Self, Vec<Fault>> {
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
                .then(|| Spanned { value: ExportTo::as_istio_reads(entries).into(), span })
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
            hosts.map(move |(host, node)| Spanned { value: (host, local), span: node.span })
        });
        let discovery_selectors =
            spec.discovery_selectors.into_iter().map(Selector::from).collect();
        let discovery_host = spec.default_config.discovery_address;
        Ok(Self {
            header,
            defaults,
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
            discovery_selectors: Spanned {
                value: discovery_selectors,
                span: field(node, "discoverySelectors").span,
            },
            global_scopes: spec
                .service_scope_configs
                .map(|all| global_scopes(node, all, &mut quirks)),
            traffic: TrafficSettings::read(node),
            quirks,
        })
    }

    /// What an object of `kind` is exported to when it does not say.
    pub(crate) fn default_export_to(&self, kind: Kind) -> Option<&Spanned<Arc<ExportTo>>> {
        match kind {
            Kind::VirtualService => self.virtual_service_export_to.as_ref(),
            Kind::DestinationRule => self.destination_rule_export_to.as_ref(),
            _ => self.service_export_to.as_ref(),
        }
    }

    /// The fields that affect exports, and that two revisions set differently.
    pub(super) fn differences(&self, other: &Self) -> Vec<&'static str> {
        let same_default = |kind| {
            let [a, b] = [self, other].map(|it| it.default_export_to(kind).map(|to| &*to.value));
            a.unwrap_or(ExportTo::everyone()) == b.unwrap_or(ExportTo::everyone())
        };
        let [hosts, other_hosts] = [self, other].map(|it| it.hosts.iter().map(|host| &host.value));
        let [scopes, other_scopes] = [self, other]
            .map(|it| (it.lacks_scopes(), it.global_scopes.as_ref().map(|all| &all.value)));
        [
            ("rootNamespace", self.root_namespace == other.root_namespace),
            ("defaultServiceExportTo", same_default(Kind::Service)),
            ("defaultVirtualServiceExportTo", same_default(Kind::VirtualService)),
            ("defaultDestinationRuleExportTo", same_default(Kind::DestinationRule)),
            ("serviceSettings", hosts.eq(other_hosts)),
            (
                "discoverySelectors",
                self.discovery_selectors.value == other.discovery_selectors.value,
            ),
            ("serviceScopeConfigs", scopes == other_scopes),
        ]
        .into_iter()
        .filter_map(|(field, is_same)| (!is_same).then_some(field))
        .collect()
    }

    /// Whether istiod watches the namespace at all.
    pub(crate) fn discovers(&self, namespace: Subject<'_>) -> Match {
        match self.discovery_selectors.value.as_slice() {
            [] => Match::Yes,
            selectors => Match::any(selectors.iter().map(|selector| selector.matches(namespace))),
        }
    }

    /// Whether it puts no Service in the global scope, not even one with the label for that.
    pub(crate) fn lacks_scopes(&self) -> bool {
        self.global_scopes.is_none() && self.defaults == Defaults::Sidecars
    }

    /// Whether an ambient mesh with this configuration, or with none, exports a Service.
    pub(crate) fn is_global(
        config: Option<&Self>,
        namespace: Subject<'_>,
        labels: &Labels,
    ) -> Match {
        if config.is_some_and(Self::lacks_scopes) {
            return Match::No;
        }
        Self::asks_to_be_global(config, namespace, labels)
    }

    /// The same, but the label counts also where the scopes are still to be added. Guardrails go
    /// by this, so that nothing waits to be exported on that day.
    pub(crate) fn asks_to_be_global(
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
) -> Option<Spanned<Arc<ExportTo>>> {
    let entries = &spec.default_destination_rule_export_to;
    let span = field(node, "defaultDestinationRuleExportTo").span;
    let is_private = entries.iter().any(|entry| entry == ".");
    let value = if is_private { ExportTo::private() } else { ExportTo::everyone() };
    if entries.iter().any(|entry| *entry != value.to_string()) {
        let cause = format!("`defaultDestinationRuleExportTo` acts as `{value}`");
        let help = "Istio honours only `.` in this default; set `exportTo` on each DestinationRule";
        quirks.push(Fault::new(cause).help(help).at(span));
    }
    (!entries.is_empty()).then(|| Spanned { value: value.clone().into(), span })
}

fn global_scopes(
    node: &Node<'_>,
    scopes: Vec<ScopeConfig>,
    quirks: &mut Vec<Fault>,
) -> Spanned<Vec<(Selector, Selector)>> {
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
    Spanned { value: global, span: list.span }
}

struct Field<'n, 'a> {
    span: Span,
    elements: &'n [Node<'a>],
}

/// By its name in camel case. Protobuf's JSON allows snake case too.
pub(super) fn entry<'n, 'a>(node: &'n Node<'a>, key: &str) -> Option<&'n syntax::Entry<'a>> {
    node.entries().iter().rfind(|entry| entry.key.replace('_', "").eq_ignore_ascii_case(key))
}

/// A top-level list.
fn field<'n, 'a>(node: &'n Node<'a>, key: &str) -> Field<'n, 'a> {
    let found = entry(node, key);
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
