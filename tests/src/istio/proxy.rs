//! Proxies as they introduce themselves to istiod, and the resources that they ask for.

use serde_json::{Value, json};

/// The release that proxies claim to be of.
const ISTIO_VERSION: &str = "1.31.0";

/// An xDS node.
#[derive(Clone, Debug)]
pub struct Proxy {
    /// Envoy's `node`.
    pub node: Value,
}

impl Proxy {
    /// A sidecar whose pod no Service selects.
    pub fn sidecar(cluster: &str, namespace: &str) -> Self {
        Self::new("sidecar", cluster, &format!("{namespace}/caller"), "192.0.2.1", &json!({}))
    }

    /// `role` is `sidecar`, `router` for a gateway, or `waypoint`, and `pod` is `NAMESPACE/NAME`.
    pub fn new(role: &str, cluster: &str, pod: &str, address: &str, labels: &Value) -> Self {
        let (namespace, name) = pod.split_once('/').unwrap_or_default();
        let metadata = json!({
            "NAMESPACE": namespace,
            "NAME": name,
            "CLUSTER_ID": cluster,
            "LABELS": labels,
            "INSTANCE_IPS": address,
            "ISTIO_VERSION": ISTIO_VERSION,
        });
        let id = format!("{role}~{address}~{name}.{namespace}~{namespace}.svc.cluster.local");
        Self { node: json!({"id": id, "cluster": name, "metadata": metadata}) }
    }

    /// The same proxy, with one more entry in its metadata.
    pub fn with(mut self, key: &str, value: &str) -> Self {
        if let Some(Value::Object(metadata)) = self.node.get_mut("metadata") {
            metadata.insert(key.to_owned(), value.into());
        }
        self
    }

    /// A `DiscoveryRequest` for the resources of these names or, with none, for all.
    pub fn request(&self, resource: Resource, names: &[String]) -> Value {
        let type_url = format!("type.googleapis.com/{}", resource.message());
        json!({"node": self.node, "type_url": type_url, "resource_names": names})
    }
}

/// A type of xDS resource.
#[derive(Clone, Copy, Debug)]
pub enum Resource {
    /// CDS.
    Clusters,
    /// EDS.
    Endpoints,
    /// LDS.
    Listeners,
    /// RDS.
    Routes,
    /// ECDS, which has the configurations of WasmPlugins.
    Extensions,
    /// What Istio's DNS proxy answers with.
    NameTable,
}

impl Resource {
    fn message(self) -> &'static str {
        match self {
            Self::Clusters => "envoy.config.cluster.v3.Cluster",
            Self::Endpoints => "envoy.config.endpoint.v3.ClusterLoadAssignment",
            Self::Listeners => "envoy.config.listener.v3.Listener",
            Self::Routes => "envoy.config.route.v3.RouteConfiguration",
            Self::Extensions => "envoy.config.core.v3.TypedExtensionConfig",
            Self::NameTable => "istio.networking.nds.v1.NameTable",
        }
    }
}
