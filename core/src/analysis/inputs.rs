//! What the input gives each cluster.

use serde::Serialize;

use crate::analysis::decide::{ClusterSettings, cluster_settings};
use crate::base::Place;
use crate::index::{Cluster, Fleet};

/// One cluster of an input.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClusterInput {
    /// Its name, and its profile.
    #[serde(flatten)]
    pub settings: ClusterSettings,
    /// How many Services it has.
    pub services: usize,
    /// Where its ExportMesh stands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub export_mesh: Option<Place>,
    /// Where its MeshConfig stands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mesh_config: Option<Place>,
}

pub(crate) fn clusters(fleet: &Fleet) -> Vec<ClusterInput> {
    let describe = |cluster: &Cluster| ClusterInput {
        settings: cluster_settings(cluster),
        services: cluster.services().count(),
        export_mesh: cluster.rules().mesh.as_ref().map(|mesh| mesh.header.place()),
        mesh_config: cluster.rules().mesh_config.as_ref().map(|config| config.header.place()),
    };
    fleet.clusters.values().map(describe).collect()
}
