//! Istio's objects and settings, read as istiod reads them, quirks included.

mod cluster_local;
mod control_plane;
mod mesh_config;
mod mesh_config_source;
mod networking;
mod protocol;
mod revision;

pub(crate) use cluster_local::{ClusterLocal, LocalHosts};
pub(crate) use control_plane::ControlPlane;
pub(crate) use mesh_config::{Defaults, MeshConfig};
pub(crate) use mesh_config_source::MeshConfigSource;
pub(crate) use networking::Networking;
pub(crate) use protocol::PortProtocol;
pub(crate) use revision::{Choice, DefaultTag};

/// Where Istio is installed, unless something says otherwise.
pub(crate) const ISTIO_NAMESPACE: &str = "istio-system";
