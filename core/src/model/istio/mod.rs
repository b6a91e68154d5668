//! Istio's objects and settings, read as istiod reads them, quirks included.

pub(super) mod cluster_local;
pub(super) mod control_plane;
pub(super) mod mesh_config;
pub(super) mod mesh_config_source;
pub(super) mod networking;
pub(super) mod protocol;
pub(super) mod revision;

/// Where Istio is installed, unless something says otherwise.
pub(crate) const ISTIO_NAMESPACE: &str = "istio-system";
