//! `report`: each way in which a Service is, or is meant to be, open beyond its namespace.
//!
//! Two questions are kept apart in every row: whether policy gives or permits it, and whether the
//! objects as they stand bring it about.

mod exposure;
mod gaps;
mod inbound;
mod mesh;

pub use exposure::{Exposure, Report, Selection, Via};

use crate::analysis::check::Importers;
use crate::base::Error;
use crate::index::{Cluster, Directory, Fleet};
use crate::policy::Resolver;
use mesh::MeshRows;

pub(crate) fn report(fleet: &Fleet, selection: &Selection) -> Result<Report, Error> {
    let clusters = fleet.valid_clusters(selection.cluster.as_deref())?;
    let mut exposures = Vec::new();
    for cluster in &clusters {
        exposures.extend(exposures_of(fleet, cluster).into_iter().filter(|it| selection.takes(it)));
    }
    exposures.sort_by(|a, b| {
        (&a.cluster, &a.namespace, &a.name, a.via).cmp(&(&b.cluster, &b.namespace, &b.name, b.via))
    });
    Ok(Report { exposures, not_checked: gaps::not_checked(fleet, &clusters) })
}

fn exposures_of(fleet: &Fleet, cluster: &Cluster) -> Vec<Exposure> {
    let (directory, importers) =
        (Directory::new(cluster), Importers::of(cluster.rules(), &fleet.clusters));
    let declared = cluster.rules().spec().clusters.iter().map(|it| &it.name.0);
    let mut peers: Vec<_> =
        declared.chain(fleet.clusters.keys()).filter(|it| **it != cluster.name).cloned().collect();
    peers.sort();
    peers.dedup();
    let mut rows = [inbound::of_routes(cluster), inbound::of_gateways(cluster)].concat();
    for namespace in cluster.by_namespace.keys() {
        let resolver = Resolver::new(cluster, namespace);
        let mesh = MeshRows {
            resolver: &resolver,
            directory: &directory,
            importers: &importers,
            peers: &peers,
        };
        for resolution in resolver.resolve_all() {
            rows.extend(mesh.export(&resolution));
            rows.extend(mesh.visibility(&resolution));
            rows.extend(inbound::published(cluster, &resolution, &resolution.service.header));
        }
    }
    rows
}
