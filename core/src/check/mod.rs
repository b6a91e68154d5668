//! Findings: where objects depart from policy, or from what their author likely meant.
//!
//! What concerns one object and its namespace is in [`ObjectChecks`], which needs no more of the
//! cluster than a decision does. The other checks compare objects, namespaces or clusters.

mod cluster_local;
mod copies;
mod destinations;
mod filter;
mod importers;
mod object;
mod references;
mod rules;
mod single;
mod usage;
mod warnings;
mod waypoint;

use std::collections::BTreeMap;

pub(crate) use cluster_local::Hosts;
pub(crate) use filter::{is_guarded_gateway, no_clusters, unguarded_gateways};
pub(crate) use importers::Importers;
pub(crate) use object::ObjectChecks;
pub(crate) use rules::missing_mesh_config;
pub(crate) use single::on_object;
pub(crate) use waypoint::waypoint_of;

use crate::cluster::Cluster;
use crate::directory::Directory;
use crate::finding::Finding;
use crate::istio::ControlPlane;
use crate::kinds::Profile;
use crate::name::Name;
use crate::resolve::Resolver;
use copies::Copies;
use references::KnownNamespaces;
use usage::{Doubts, Ties, Usage};

/// Every finding on the objects of `clusters`, in no order.
pub(crate) fn check(clusters: &BTreeMap<Name, Cluster>) -> Vec<Finding> {
    let known = KnownNamespaces::of(clusters.values());
    let (mut usage, mut copies) = (Usage::default(), Copies::default());
    let (planes, mut hosts) = (control_planes(clusters), Hosts::default());
    let mut all = Vec::new();
    for cluster in clusters.values() {
        let directory = Directory::new(cluster);
        let importers = Importers::of(cluster.rules(), clusters);
        let (mut doubts, mut ties) = (Doubts::default(), Ties::default());
        let mut findings = rules::check(cluster.rules());
        findings.extend(cluster.invalid().flat_map(|invalid| cluster.findings_of(invalid)));
        findings.extend(crate::network::check(cluster));
        findings.extend(known.check(cluster));
        findings.extend(unguarded_gateways(cluster));
        findings.extend(destinations::check(cluster, &directory));

        for name in cluster.spaces.keys() {
            let resolver = Resolver::new(cluster, name);
            let (space, checks) =
                (resolver.space, ObjectChecks::new(&resolver, &directory, &importers));
            findings
                .extend(space.namespace.iter().flat_map(|object| object.markers.findings.clone()));
            for resolution in resolver.resolve_all() {
                findings.extend(checks.service_and_exports(&resolution));
                findings.extend(waypoint::check(cluster, &resolution));
                usage.note_service(&resolution);
                doubts.note(name, resolution.doubtful.iter().copied());
                ties.note_service(&resolution);
                if clusters.len() > 1 {
                    copies.note(&resolver, &resolution, &directory);
                }
                if !planes.is_empty() {
                    hosts.note(cluster, &resolution);
                }
            }
            for (name, exports) in &space.exports {
                if !space.services.contains_key(name) {
                    findings.extend(exports.iter().flat_map(|export| checks.export(export, None)));
                    usage.note_guardrails(checks.guardrails_of_any_service_named(name));
                }
            }
            for object in space.networking.values() {
                findings.extend(checks.networking(object));
                let coverage: Vec<_> =
                    resolver.coverage(object.head.id.kind, object.subject()).collect();
                usage.note_guardrails(coverage.iter().filter(|c| c.1.applies()).map(|c| c.0));
                doubts.note_guardrails(name, &coverage);
            }
        }
        findings.extend(doubts.findings(cluster));
        findings.extend(ties.findings(cluster.rules()));
        all.extend(findings.into_iter().map(|finding| finding.in_cluster(&cluster.name)));
    }
    all.extend(usage.findings(clusters));
    all.extend(copies.findings());
    all.extend(hosts.findings(&planes, clusters.len() == 1));
    all
}

/// The control planes that keep hosts cluster-local, unless nothing shows that one has to.
fn control_planes(clusters: &BTreeMap<Name, Cluster>) -> Vec<ControlPlane<'_>> {
    let with_sidecars = |it: &&Cluster| {
        it.rules().profile == Profile::Istio
            && (clusters.len() > 1 || it.rules().spec().manage_service_settings)
    };
    let planes = clusters.values().filter(with_sidecars).map(|cluster| {
        let plane = ControlPlane::of(&cluster.name, cluster.rules().spec());
        (plane.primary, plane)
    });
    planes.collect::<BTreeMap<_, _>>().into_values().collect()
}
