//! Whose endpoints each sidecar has: by istiod's answer, and by exportgate's decisions.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use exportgate_core::{Decision, ExportReason};
use serde_json::{Value, json};

use super::{Mesh, Proxy, Resource};

/// By the caller's cluster and namespace, and then by `NAMESPACE/NAME` of a Service: the clusters
/// whose endpoints the caller has. A Service of which it has none is left out.
pub type Endpoints = BTreeMap<(String, String), BTreeMap<String, BTreeSet<String>>>;

impl Mesh {
    /// Gives each Service of these namespaces that has a selector an endpoint, as Kubernetes's own
    /// controller would. Its address tells its cluster.
    pub fn start_pods(&self, namespaces: &[&str]) -> Result<()> {
        for (cluster, network) in self.clusters.iter().zip(1..) {
            let services = cluster.server.list("v1", "Service")?;
            let is_wanted = |service: &&Value| {
                service.pointer("/spec/selector").is_some()
                    && namespaces.contains(&text(service, "/metadata/namespace"))
            };
            let slices = services.iter().filter(is_wanted).zip(1..);
            let slices = slices.map(|(service, host): (_, u8)| {
                endpoint_slice(service, &format!("10.{network}.0.{host}"))
            });
            cluster.server.apply_all(&slices.collect::<Vec<_>>())?;
        }
        Ok(())
    }

    /// What istiod sends a sidecar in each cluster and each of these namespaces, of their Services.
    pub fn sent_endpoints(&self, namespaces: &[&str]) -> Result<Endpoints> {
        self.sent_to_pods(namespaces, &json!({}))
    }

    /// The same for sidecars whose pods have these labels.
    pub fn sent_to_pods(&self, namespaces: &[&str], labels: &Value) -> Result<Endpoints> {
        let mut all = Endpoints::new();
        for cluster in &self.clusters {
            let istiod = self.istiod(cluster.name)?;
            let proxies = namespaces.iter().map(|namespace| {
                Proxy::new(
                    "sidecar",
                    cluster.name,
                    &format!("{namespace}/caller"),
                    "192.0.2.1",
                    labels,
                )
            });
            let requests = proxies.clone().map(|proxy| proxy.request(Resource::Clusters, &[]));
            let upstreams = istiod.ask_all(&requests.collect::<Vec<_>>())?;
            let requests = proxies.zip(upstreams).map(|(proxy, upstreams)| {
                let names = upstreams.iter().map(|upstream| text(upstream, "/name").to_owned());
                proxy.request(Resource::Endpoints, &names.collect::<Vec<_>>())
            });
            for (caller, sent) in
                namespaces.iter().zip(istiod.ask_all(&requests.collect::<Vec<_>>())?)
            {
                let services =
                    all.entry((cluster.name.to_owned(), (*caller).to_owned())).or_default();
                for assignment in &sent {
                    let Some((namespace, name)) = service_of(text(assignment, "/cluster_name"))
                    else {
                        continue;
                    };
                    let is_wanted = namespaces.contains(&namespace) && !name.starts_with("marker-");
                    for address in addresses(assignment).filter(|_| is_wanted) {
                        let owner = self.cluster_of(address)?;
                        services.entry(format!("{namespace}/{name}")).or_default().insert(owner);
                    }
                }
            }
        }
        Ok(all)
    }

    fn cluster_of(&self, address: &str) -> Result<String> {
        let mut networks = self.clusters.iter().zip(1..);
        let found =
            networks.find(|(_, network): &(_, u8)| address.starts_with(&format!("10.{network}.")));
        Ok(found.with_context(|| format!("no cluster has {address}"))?.0.name.to_owned())
    }
}

/// The same by the decisions on the Services that have endpoints: a sidecar has those of each copy
/// that its namespace sees, and that is exported or in its own cluster.
pub fn decided_endpoints(decisions: &[Decision], clusters: &[&str], callers: &[&str]) -> Endpoints {
    let mut all = Endpoints::new();
    for (cluster, caller) in clusters.iter().flat_map(|it| callers.iter().map(move |to| (*it, *to)))
    {
        let services = all.entry((cluster.to_owned(), caller.to_owned())).or_default();
        let is_sent = |copy: &&Decision| {
            (copy.exported
                || *copy.cluster == *cluster && copy.reason != ExportReason::NotDiscovered)
                && copy.export_to.iter().any(|entry| [caller, "*"].contains(&&**entry))
        };
        for Decision { cluster, namespace, name, .. } in decisions.iter().filter(is_sent) {
            services.entry(format!("{namespace}/{name}")).or_default().insert(cluster.to_string());
        }
    }
    all
}

fn endpoint_slice(service: &Value, address: &str) -> Value {
    let name = text(service, "/metadata/name");
    let ports = list(service, "/spec/ports");
    let ports = ports.map(|port| json!({"name": port.get("name"), "port": port.get("targetPort")}));
    json!({
        "apiVersion": "discovery.k8s.io/v1",
        "kind": "EndpointSlice",
        "metadata": {
            "namespace": text(service, "/metadata/namespace"),
            "name": name,
            "labels": {"kubernetes.io/service-name": name},
        },
        "addressType": "IPv4",
        "ports": ports.collect::<Vec<_>>(),
        "endpoints": [{"addresses": [address]}],
    })
}

/// The namespace and the name in `outbound|PORT||NAME.NAMESPACE.svc.cluster.local`.
fn service_of(upstream: &str) -> Option<(&str, &str)> {
    let (_, host) = upstream.split_once("||")?;
    let (name, namespace) = host.strip_suffix(".svc.cluster.local")?.split_once('.')?;
    Some((namespace, name))
}

fn addresses(assignment: &Value) -> impl Iterator<Item = &str> {
    let endpoints =
        list(assignment, "/endpoints").flat_map(|locality| list(locality, "/lb_endpoints"));
    endpoints.map(|endpoint| text(endpoint, "/endpoint/address/socket_address/address"))
}

fn text<'v>(value: &'v Value, pointer: &str) -> &'v str {
    value.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

fn list<'v>(value: &'v Value, pointer: &str) -> impl Iterator<Item = &'v Value> + use<'v> {
    value.pointer(pointer).and_then(Value::as_array).into_iter().flatten()
}
