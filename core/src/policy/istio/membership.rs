//! Whether a workload is in the mesh, and by which proxy.

use super::Istio;
use crate::base::Labels;
use crate::index::Cluster;
use crate::model::Proxy;
use crate::model::network::Pod;
use crate::policy::mesh_profile;

const INJECTION: &str = "istio-injection";
const REVISION: &str = "istio.io/rev";
const MODE: &str = "istio.io/dataplane-mode";
const INJECT: &str = "sidecar.istio.io/inject";

/// What carries a workload's calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DataPlane {
    Outside,
    Sidecar,
    /// Its Node's ztunnel.
    Ambient,
    /// It is itself a proxy.
    Gateway,
}

impl DataPlane {
    /// Whether it is an Envoy, which knows only the Services that it is sent.
    pub(crate) fn is_envoy(self) -> bool {
        matches!(self, Self::Sidecar | Self::Gateway)
    }
}

/// Whether any of the cluster's Namespaces has a label that brings it into the mesh.
pub(crate) fn enrols_by_label(cluster: &Cluster) -> bool {
    let mut namespaces = cluster.by_namespace.values().filter_map(|it| it.namespace.as_ref());
    namespaces.any(|it| injects(&it.labels) || it.labels.get(MODE) == Some("ambient"))
}

fn injects(namespace: &Labels) -> bool {
    namespace.get(INJECTION).map_or(namespace.get(REVISION).is_some(), |value| value == "enabled")
}

impl Istio<'_> {
    pub(crate) fn data_plane(&self, pod: &Pod) -> DataPlane {
        let object = self.cluster.in_namespace(pod.header.namespace()).namespace.as_ref();
        let (own, namespace) = (&pod.labels, object.map_or(Labels::none(), |it| &it.labels));
        let refuses_sidecar = pod.injection.proxy == Proxy::Missing
            || own.get(INJECT).map_or(pod.injection.opts_out, |value| value == "false")
            || namespace.get(INJECTION).is_some_and(|value| value != "enabled");
        let asks_for_sidecar =
            injects(namespace) || own.get(INJECT) == Some("true") || own.get(REVISION).is_some();
        let mode = own.get(MODE).or(namespace.get(MODE));
        match pod.injection.proxy {
            Proxy::Gateway => DataPlane::Gateway,
            Proxy::Sidecar => DataPlane::Sidecar,
            Proxy::NotYet if self.is_selected_as_gateway(own) => DataPlane::Gateway,
            _ if pod.is_on_host_network => DataPlane::Outside,
            _ if asks_for_sidecar && !refuses_sidecar => DataPlane::Sidecar,
            _ if mode == Some("ambient") => DataPlane::Ambient,
            _ if mode == Some("none") || self.is_opt_in && object.is_some() => DataPlane::Outside,
            _ if mesh_profile(self.rules().profile).has_waypoints() => DataPlane::Ambient,
            _ if refuses_sidecar => DataPlane::Outside,
            _ => DataPlane::Sidecar,
        }
    }
}
