//! `waypoint-scope`: in an ambient mesh, a remote call to a Service passes its waypoint.

use crate::base::{Code, Finding};
use crate::index::Cluster;
use crate::model::Service;
use crate::policy::istio::named_waypoint;
use crate::policy::{Resolution, Resolver, mesh_profile};

/// The namespace and the name of the waypoint that a Service uses.
pub(crate) fn waypoint_of<'a>(
    cluster: &'a Cluster,
    service: &'a Service,
) -> Option<(&'a str, &'a str)> {
    let has_waypoints = mesh_profile(cluster.rules().profile).has_waypoints();
    has_waypoints.then(|| named_waypoint(cluster, service.header.namespace(), &service.labels))?
}

pub(super) fn check(cluster: &Cluster, resolution: &Resolution<'_>) -> Option<Finding> {
    let service = resolution.service;
    let (namespace, name) = waypoint_of(cluster, service)?;
    let waypoint = cluster.in_namespace(namespace).services.get(name)?;

    let is_exported = resolution.reason.is_exported();
    if Resolver::new(cluster, namespace).resolve(waypoint).reason.is_exported() == is_exported {
        return None;
    }
    let (this, that) = if is_exported { ("is", "is not") } else { ("is not", "is") };
    let message = format!(
        "{} {this} exported, but its waypoint `{namespace}/{name}` {that}",
        service.header.id
    );
    let help = if is_exported {
        "Istio's east-west gateway serves the waypoint all the same: export both or neither"
    } else {
        "export both or neither, or give the Service a waypoint of its own"
    };
    Some(
        service
            .header
            .finding(Code::WaypointScope, message)
            .with_related(waypoint.header.place(), "the waypoint")
            .with_help(help),
    )
}
