//! Istio's objects and settings, read as istiod reads them, quirks included.

mod cluster_local;
mod mesh_config;
mod networking;

pub(crate) use cluster_local::{ClusterLocal, LocalHosts};
pub(crate) use mesh_config::{MeshConfig, MeshConfigSource};
pub(crate) use networking::Networking;

/// Where Istio is installed, unless something says otherwise.
pub(crate) const ISTIO_NAMESPACE: &str = "istio-system";
