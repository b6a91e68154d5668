//! The export gateway, by which other clusters reach a cluster that has no Istio.
//!
//! It is an Envoy with the filter, and knows only the exported Services. What it listens on and how
//! it is published is decided here; the host wraps that in a bootstrap and a Deployment.
//! `docs/gateway.md` is the manual.

use serde_json::{Value, json};

use crate::analysis::check::forbidden_publishing;
use crate::base::{Error, Name, Severity, quoted};
use crate::dataplane::{Config, Options, Protocol, Role};
use crate::index::{Cluster, Fleet};
use crate::load::read_object;
use crate::model::{GatewaySpec, Object, PortName, UnknownCluster};
use crate::policy::Resolver;
use crate::render::filter::ConfigBuilder;

/// The version of Envoy that the filter is tested in.
const IMAGE: &str = "envoyproxy/envoy:distroless-v1.39.3";

/// One cluster's export gateway.
#[derive(Debug)]
#[non_exhaustive]
pub struct Gateway {
    /// Where it runs.
    pub namespace: String,
    /// Its Namespace, unless the input has that.
    pub missing_namespace: Option<Value>,
    /// Its Service, which selects pods by the label `app.kubernetes.io/name`.
    pub service: Value,
    /// The container image that has Envoy.
    pub image: String,
    /// How many pods it has.
    pub replicas: u16,
    /// Whether its load balancer starts each connection with a PROXY protocol header.
    pub has_proxy_protocol: bool,
    /// One or two.
    pub listeners: Vec<Listener>,
}

/// One port of a [`Gateway`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Listener {
    /// `http` or `https`.
    pub name: String,
    /// The port of the gateway's Service.
    pub port: u16,
    /// The port that Envoy listens on.
    pub container_port: u16,
    /// The Secret with which it ends mutual TLS, if it does.
    pub tls_secret: Option<String>,
    /// Its filter's configuration.
    pub filter: Config,
}

impl Gateway {
    /// The name of its objects.
    pub const NAME: &str = GatewaySpec::NAME;
    /// The container port that is kept for probes and metrics.
    pub const STATUS_PORT: u16 = GatewaySpec::STATUS_PORT;
}

pub(crate) fn gateway(fleet: &Fleet, cluster: Option<&str>) -> Result<Gateway, Error> {
    let cluster = fleet.one_cluster(cluster)?;
    let rules = cluster.rules();
    let spec = rules.gateway().ok_or_else(|| {
        Error::new(format!("cluster {} has no gateway", quoted(&cluster.name)))
            .with_help("give it a `gateway` in the ExportMesh's `clusters`")
    })?;
    let namespace = spec.home();
    let provider = rules.load_balancer_provider();
    if let Some(conflict) = spec.conflicts(provider).into_iter().next() {
        return Err(Error::new(conflict.cause).with_help(conflict.help));
    }
    let service = spec.service(namespace, provider);
    check_guardrails(cluster, &service)?;

    let listener = |(name, container_port): (PortName, u16)| {
        let secret = spec.tls_secret.as_ref().filter(|_| name == PortName::Https);
        let is_http = name == PortName::Http || secret.is_some();
        Ok(Listener {
            name: name.to_string(),
            port: name.service_port(),
            container_port,
            tls_secret: secret.map(ToString::to_string),
            filter: gateway_filter(
                fleet,
                cluster,
                if is_http { Protocol::Http } else { Protocol::Tcp },
            )?,
        })
    };
    Ok(Gateway {
        namespace: namespace.to_owned(),
        missing_namespace: cluster.in_namespace(namespace).namespace.is_none().then(
            || json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}),
        ),
        service,
        image: spec.image.as_ref().map_or(IMAGE, |image| &image.0).to_owned(),
        replicas: spec.replicas.unwrap_or(2),
        has_proxy_protocol: spec.has_proxy_protocol(provider),
        listeners: spec.ports().into_iter().map(listener).collect::<Result<_, Error>>()?,
    })
}

/// No sidecar stands behind this gateway, so it checks everything even where it does not end TLS.
/// And anyone may be calling, so even in a mesh of one cluster a caller need not be in that one.
fn gateway_filter(fleet: &Fleet, cluster: &Cluster, protocol: Protocol) -> Result<Config, Error> {
    let options = Options {
        protocol: Some(protocol),
        unknown_cluster: Some(UnknownCluster::Remote),
        // The listener has `use_remote_address`, so no header changes the source address.
        trust_forwarded_for: true,
        routes_by_sni: protocol == Protocol::Tcp,
        ..Options::default()
    };
    let mut exported = Vec::new();
    for namespace in cluster.by_namespace.keys() {
        let resolver = Resolver::new(cluster, namespace);
        let resolutions = resolver.resolve_all().filter(|it| it.reason.is_exported());
        exported.extend(resolutions.map(|resolution| resolution.service));
    }
    let elsewhere = Name::from("*");
    let peers = fleet.clusters.keys().chain([&elsewhere]);
    let mut builder = ConfigBuilder::new(cluster, peers, Role::Gateway, &options);
    // An audit of the mesh's own proxies must not open a gateway that may be public.
    builder.settings = None;
    builder.of(exported.into_iter())
}

/// Admission would refuse a Service that a guardrail forbids, and leave half a gateway.
fn check_guardrails(cluster: &Cluster, service: &Value) -> Result<(), Error> {
    let json = serde_json::value::to_raw_value(service).map_err(|it| Error::new(it.to_string()))?;
    let Some(Object::Service(service)) = read_object(&json)? else {
        return Err(Error::new("the gateway's Service cannot be read"));
    };
    let resolution = Resolver::new(cluster, service.header.namespace()).resolve(&service);
    let findings = forbidden_publishing(&resolution, cluster.rules());
    findings.iter().find(|finding| finding.severity == Severity::Error).map_or(Ok(()), |finding| {
        Err(Error::new(&finding.message).with_help(
            "change the cluster's `gateway.networkPublishing` or `loadBalancerProvider`, or give \
             the guardrail an exception for the gateway's namespace",
        ))
    })
}
