//! Istio's objects and settings, read as istiod reads them, quirks included.

pub(crate) mod authorization;
pub(super) mod cluster_local;
pub(super) mod control_plane;
pub(super) mod destination_rule;
pub(super) mod gateway;
pub(crate) mod host;
pub(super) mod injection;
pub(super) mod mesh_config;
pub(super) mod mesh_config_source;
pub(super) mod networking;
pub(super) mod peer_authentication;
pub(super) mod protocol;
pub(super) mod revision;
pub(super) mod sidecar;
pub(super) mod traffic_settings;
pub(super) mod virtual_service;

/// Where Istio is installed, unless something says otherwise.
pub(crate) const ISTIO_NAMESPACE: &str = "istio-system";
