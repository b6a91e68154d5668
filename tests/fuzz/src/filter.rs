//! What the filter reads: its configuration, and what callers say.

use anyhow::{Result, anyhow, ensure};
use exportgate_core::filter::{self, Event, Filter, Protocol, Proxy, Role, Step};
use exportgate_core::{Fleet, Options, Source};

/// One caller may call `shop/cart`, and nobody `pay/ledger`.
const MESH: &str = "
apiVersion: exportgate.io/v1alpha1
kind: ExportMesh
metadata: {name: default}
spec: {clusters: [{name: east, trustDomains: [east.example]}, {name: west, trustDomains: [west.example]}]}
---
apiVersion: exportgate.io/v1alpha1
kind: ServiceExportPolicy
metadata: {name: cart, namespace: shop}
spec:
  export: Auto
  exportTo: [web]
  consumers: [{serviceAccounts: [front], clusterSelector: {names: [west]}}]
--- {apiVersion: v1, kind: Service, metadata: {name: cart, namespace: shop}, spec: {ports: [{port: 80}]}}
--- {apiVersion: v1, kind: Service, metadata: {name: ledger, namespace: pay, annotations: {networking.istio.io/exportTo: '~'}}}
";
const FRONT: &[u8] = b"spiffe://west.example/ns/web/sa/front";

/// What the proxy says of one call.
#[derive(Clone, Copy, Default)]
pub(crate) struct Call<'a> {
    /// The `:authority`, and the SNI.
    host: &'a [u8],
    principal: &'a [u8],
    upstream_cluster: &'a [u8],
    /// The source, and the destination.
    address: &'a [u8],
    /// The pod's labels, as the ABI encodes a map.
    labels: &'a [u8],
}

impl<'a> Call<'a> {
    /// Each field is a line.
    fn of(bytes: &'a [u8]) -> Self {
        let mut lines = bytes.splitn(5, |byte| *byte == b'\n');
        let [host, principal, upstream_cluster, address, labels] =
            [(); 5].map(|()| lines.next().unwrap_or_default());
        Self { host, principal, upstream_cluster, address, labels }
    }
}

impl Proxy for Call<'_> {
    fn property(&self, path: &[&str]) -> Option<Vec<u8>> {
        let value = match *path.last()? {
            "requested_server_name" => self.host,
            "uri_san_peer_certificate" => self.principal,
            "cluster_name" => self.upstream_cluster,
            "address" => self.address,
            "labels" | "LABELS" => self.labels,
            "NAMESPACE" => b"shop",
            _ => return None,
        };
        Some(value.to_vec())
    }

    fn header(&self, name: &str) -> Option<Vec<u8>> {
        (name == ":authority").then(|| self.host.to_vec())
    }

    fn set_property(&self, _: &str, _: &[u8]) {}

    fn count(&self, _: usize) {}
}

/// A configuration is rejected, or else it settles each call by the caller's first byte.
pub fn configurations(bytes: &[u8]) -> Result<()> {
    let pod = Call { labels: b"\x01\0\0\0\x03\0\0\0\x04\0\0\0app\0cart\0", ..Call::default() };
    let Ok(filter) = Filter::new(bytes, &pod) else { return Ok(()) };
    for address in ["10.1.0.21:8080", "10.96.0.20:80", "[2001:db8::1]:443", ""] {
        let call =
            Call { host: b"cart.shop", principal: FRONT, address: address.as_bytes(), ..pod };
        filter.on(Event::Accepted, &call);
        ensure!(filter.on(Event::CallerData, &call) != Step::Undecided, "a call is left open");
    }
    Ok(())
}

/// No host, SNI, upstream cluster or SPIFFE ID opens more than the one call that is allowed.
pub fn calls(bytes: &[u8]) -> Result<()> {
    thread_local! {
        static FILTERS: Result<Vec<(Role, Filter)>> = filters();
    }
    let call = Call::of(bytes);
    let names_cart = [call.host, call.upstream_cluster]
        .iter()
        .any(|name| name.windows(4).any(|word| word.eq_ignore_ascii_case(b"cart")));
    FILTERS.with(|filters| {
        for (role, filter) in filters.as_ref().map_err(|error| anyhow!("{error}"))? {
            let may_pass = names_cart && (call.principal == FRONT || *role == Role::Passthrough);
            let step = filter.on(Event::CallerData, &call);
            ensure!(step == Step::Refuse || may_pass, "the role {role} lets it through");
        }
        Ok(())
    })
}

fn filters() -> Result<Vec<(Role, Filter)>> {
    let fleet = Fleet::read([&Source::new("mesh.yaml", MESH)], Options::default())?;
    let compile = |(role, protocol)| {
        let mut options = filter::Options::default();
        (options.protocol, options.trust_peer_metadata) = (Some(protocol), true);
        let config = serde_json::to_vec(&fleet.filter_config(Some("east"), role, &options)?)?;
        Ok((role, Filter::new(&config, &Call::default())?))
    };
    let (http, tcp) = (Protocol::Http, Protocol::Tcp);
    let uses = [(Role::Gateway, http), (Role::Gateway, tcp), (Role::Passthrough, tcp)];
    uses.into_iter().map(compile).collect()
}
