//! The Services that an implementation of MCS does not export, though the API permits them.

use crate::index::Cluster;
use crate::model::{AWS_EXPORT_GROUP, Service, ServiceType};

/// Why a ServiceExport of the API group `group` exports nothing of `service`, if that is known.
pub(crate) fn why_unexportable(
    cluster: &Cluster,
    group: &str,
    service: &Service,
) -> Option<String> {
    let only_cluster_ip = |implementation: &str| {
        let r#type = match service.r#type {
            ServiceType::NodePort => "NodePort",
            ServiceType::LoadBalancer => "LoadBalancer",
            ServiceType::ClusterIP | ServiceType::ExternalName => return None,
        };
        Some(format!("{implementation} exports no Service of the type {type}"))
    };
    match group {
        "net.gke.io" => only_cluster_ip("GKE"),
        "networking.fleet.azure.com" => {
            service.is_headless.then(|| "Azure Fleet exports no headless Service".to_owned())
        }
        AWS_EXPORT_GROUP => None,
        _ if cluster.runs_submariner() => only_cluster_ip("Submariner"),
        _ => None,
    }
}
