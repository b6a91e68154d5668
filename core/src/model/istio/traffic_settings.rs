//! The fields of the MeshConfig that bear on calls, and on no export decision.
//!
//! A value of another type than Istio's counts as absent, so that it makes no MeshConfig invalid.

use crate::base::{Node, Span, Value};

#[derive(Debug, Default)]
pub(crate) struct TrafficSettings {
    pub trust_domain: Option<Box<str>>,
    /// Those that AuthorizationPolicies take for `trust_domain`.
    pub trust_domain_aliases: Vec<Box<str>>,
    /// Further ones whose certificates proxies accept.
    pub trusted_domains: Vec<Box<str>>,
    /// Where `outboundTrafficPolicy` is `REGISTRY_ONLY`, if it is.
    pub registry_only: Option<Span>,
    /// Where `enableAutoMtls` is false, if it is.
    pub no_auto_mtls: Option<Span>,
    /// Whether sidecars answer DNS queries, and so know names that their cluster lacks.
    pub captures_dns: bool,
    pub providers: Vec<AuthorizationProvider>,
    pub ingress: IngressSettings,
    /// From `meshNetworks`, which stands beside the MeshConfig.
    pub networks: Vec<Network>,
}

/// Which Ingresses Istio serves, and by which pods.
#[derive(Debug)]
pub(crate) struct IngressSettings {
    /// None where it serves none.
    pub class: Option<Box<str>>,
    pub takes_classless: bool,
    /// The value of the pods' label `istio`.
    pub selector: Box<str>,
}

impl Default for IngressSettings {
    fn default() -> Self {
        Self::read(&Node::default())
    }
}

impl IngressSettings {
    fn read(mesh: &Node<'_>) -> Self {
        let text = |key| field(mesh, &[key]).and_then(Node::text).filter(|text| !text.is_empty());
        let service = text("ingressService").filter(|name| *name != "istio-ingressgateway");
        let mode = text("ingressControllerMode");
        Self {
            class: (mode != Some("OFF")).then(|| text("ingressClass").unwrap_or("istio").into()),
            takes_classless: mode == Some("DEFAULT"),
            selector: text("ingressSelector").or(service).unwrap_or("ingressgateway").into(),
        }
    }
}

#[derive(Debug)]
pub(crate) struct Network {
    pub name: Box<str>,
    clusters: Vec<Box<str>>,
    pub gateway: Option<NetworkGateway>,
}

#[derive(Debug)]
pub(crate) struct NetworkGateway {
    /// None where only its address is given.
    pub namespace: Option<Box<str>>,
}

impl Network {
    /// Reads the map `networks`.
    pub(super) fn read_all(networks: &Node<'_>) -> Vec<Self> {
        let gateway = |entry: &Node<'_>| {
            let host = field(entry, &["registryServiceName"]).and_then(Node::text);
            NetworkGateway { namespace: host.and_then(|it| it.split('.').nth(1)).map(Box::from) }
        };
        let all = networks.entries().iter().map(|entry| {
            let endpoints = entry.node.list(&["endpoints"]).iter();
            let clusters = endpoints.filter_map(|it| field(it, &["fromRegistry"])?.text());
            Self {
                name: (*entry.key).into(),
                clusters: clusters.map(Box::from).collect(),
                gateway: entry.node.list(&["gateways"]).first().map(gateway),
            }
        });
        all.collect()
    }
}

/// An entry of `extensionProviders`.
#[derive(Debug)]
pub(crate) struct AuthorizationProvider {
    pub name: Box<str>,
    /// Istio does not ask such a one about plain TCP.
    pub is_http_only: bool,
}

impl TrafficSettings {
    pub(crate) const DNS_CAPTURE: &str = "ISTIO_META_DNS_CAPTURE";

    pub(super) fn read(mesh: &Node<'_>) -> Self {
        let texts = |node: &Node<'_>, key| {
            let list = field(node, &[key]).map_or(&[][..], Node::elements);
            list.iter().filter_map(Node::text).map(Box::from).collect::<Vec<_>>()
        };
        let entries = |key| field(mesh, &[key]).map_or(&[][..], Node::elements).iter();
        let text = |path| field(mesh, path).and_then(Node::text).filter(|text| !text.is_empty());
        let mode = field(mesh, &["outboundTrafficPolicy", "mode"]);
        let auto_mtls = field(mesh, &["enableAutoMtls"]);
        let metadata = field(mesh, &["defaultConfig", "proxyMetadata"]);
        let provider = |entry: &Node<'_>| {
            let is_http_only = field(entry, &["envoyExtAuthzHttp"]).is_some();
            Some(AuthorizationProvider { name: entry.text_at(&["name"])?.into(), is_http_only })
        };
        Self {
            trust_domain: text(&["trustDomain"]).map(Box::from),
            trust_domain_aliases: texts(mesh, "trustDomainAliases"),
            trusted_domains: entries("caCertificates")
                .flat_map(|it| texts(it, "trustDomains"))
                .collect(),
            registry_only: mode.filter(|it| it.text() == Some("REGISTRY_ONLY")).map(|it| it.span),
            no_auto_mtls: auto_mtls
                .filter(|it| matches!(it.value, Value::Bool(false)))
                .map(|it| it.span),
            captures_dns: metadata.and_then(|it| it.text_at(&[Self::DNS_CAPTURE])) == Some("true"),
            providers: entries("extensionProviders").filter_map(provider).collect(),
            ingress: IngressSettings::read(mesh),
            networks: Vec::new(),
        }
    }

    pub(crate) fn network_of(&self, cluster: &str) -> Option<&Network> {
        self.networks.iter().find(|network| network.clusters.iter().any(|it| **it == *cluster))
    }
}

fn field<'n, 'a>(node: &'n Node<'a>, path: &[&str]) -> Option<&'n Node<'a>> {
    path.iter().try_fold(node, |node, key| Some(&super::mesh_config::entry(node, key)?.node))
}
