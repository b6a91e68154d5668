//! Findings: where objects depart from policy, or from what their author likely meant.
//!
//! What concerns one object and its namespace is in [`ObjectChecks`], which needs no more of the
//! cluster than a decision does. The other checks compare objects, namespaces or clusters.

mod backends;
mod cluster_local;
mod copies;
mod destinations;
mod filter;
mod gateways;
mod importers;
mod network;
mod object;
mod publishing;
mod references;
mod routes;
mod rules;
mod single;
mod unread;
mod usage;
mod warnings;
mod waypoint;

use std::collections::BTreeMap;

pub(crate) use cluster_local::Hosts;
pub(crate) use filter::{is_guarded_gateway, no_clusters, unguarded_gateways};
pub(crate) use importers::Importers;
pub(crate) use object::ObjectChecks;
pub(crate) use publishing::forbidden_publishing;
pub(crate) use routes::Routes;
pub(crate) use single::on_object;
pub(crate) use waypoint::waypoint_of;

use crate::base::{Finding, Name, Severity};
use crate::index::{Cluster, Directory, Fleet};
use crate::load::kind_along_the_path;
use crate::model::{ControlPlane, Kind, Need};
use crate::policy::{Resolver, mesh_profile};
use copies::Copies;
use references::KnownNamespaces;
use usage::{Ties, UnknownLabels, Usage};

pub(crate) fn check(fleet: &Fleet) -> Vec<Finding> {
    let mut findings = check_clusters(&fleet.clusters);
    let is_on_workload = |note: &&Finding| kind_along_the_path(note).is_some_and(is_workload);
    findings.extend(fleet.notes.iter().filter(|note| !is_on_workload(note)).cloned());
    findings.sort_by(Finding::by_place);
    findings
}

pub(crate) fn caveats(fleet: &Fleet) -> Vec<Finding> {
    let missing = fleet.clusters.values().filter_map(|it| it.rules().missing_mesh_config());
    let notes = fleet
        .notes
        .iter()
        .filter(|note| note.severity == Severity::Warning && kind_along_the_path(note).is_none());
    let skipped = fleet.clusters.values().flat_map(UnknownLabels::of_narrowing_policies);
    notes.cloned().chain(missing).chain(skipped).collect()
}

pub(crate) fn assumptions(fleet: &Fleet) -> Vec<String> {
    let importers = fleet.clusters.values().map(|it| Importers::of(it.rules(), &fleet.clusters));
    importers.flat_map(|it| [it.assumption(), it.stand_in()]).flatten().collect()
}

/// Every finding on the objects of `clusters`, in no order.
pub(crate) fn check_clusters(clusters: &BTreeMap<Name, Cluster>) -> Vec<Finding> {
    let known = KnownNamespaces::of(clusters.values());
    let (mut usage, mut copies) = (Usage::default(), Copies::default());
    let (planes, mut hosts) = (control_planes(clusters), Hosts::default());
    let mut all = Vec::new();
    for cluster in clusters.values() {
        let directory = Directory::new(cluster);
        let importers = Importers::of(cluster.rules(), clusters);
        let (mut unknown_labels, mut ties) = (UnknownLabels::default(), Ties::default());
        let mut findings = rules::check(cluster.rules());
        findings.extend(faults(cluster));
        findings.extend(network::check(cluster));
        findings.extend(known.check(cluster));
        findings.extend(unguarded_gateways(cluster));
        let routes = Routes::of(cluster);
        findings.extend(routes.all().flat_map(|route| routes.broken(route, None)));
        findings.extend(destinations::check(&routes, &directory));
        findings.extend(unread::ineffective_rules(&routes));
        findings.extend(unread::undiscovered(cluster));

        for name in cluster.by_namespace.keys() {
            let resolver = Resolver::new(cluster, name);
            let (objects, checks) =
                (resolver.objects, ObjectChecks::new(&resolver, &directory, &importers));
            findings
                .extend(objects.namespace.iter().flat_map(|object| object.inline.findings.clone()));
            for resolution in resolver.resolve_all() {
                findings.extend(checks.service_and_exports(&resolution));
                findings.extend(waypoint::check(cluster, &resolution));
                usage.note_service(&resolution);
                unknown_labels.note(name, resolution.unknown_matches.iter().copied());
                ties.note_service(&resolution);
                if clusters.len() > 1 {
                    copies.note(&resolver, &resolution, &directory);
                }
                if !planes.is_empty() {
                    hosts.note(cluster, &resolution);
                }
            }
            for (name, exports) in &objects.exports {
                if !objects.services.contains_key(name) {
                    findings.extend(exports.iter().flat_map(|export| checks.export(export, None)));
                    usage.note_guardrails(checks.guardrails_of_any_service_named(name));
                }
            }
            for object in objects.networking.values() {
                findings.extend(checks.networking(object));
                let coverage: Vec<_> =
                    resolver.coverage(object.header.id.kind, object.subject()).collect();
                usage.note_guardrails(coverage.iter().filter(|c| c.1.applies()).map(|c| c.0));
                unknown_labels.note_guardrails(name, &coverage);
            }
        }
        findings.extend(unknown_labels.findings(cluster));
        findings.extend(ties.findings(cluster.rules()));
        all.extend(findings.into_iter().map(|finding| finding.in_cluster(&cluster.name)));
    }
    all.extend(usage.findings(clusters));
    all.extend(copies.findings());
    all.extend(hosts.findings(&planes, clusters.len() == 1));
    all
}

/// The findings on invalid objects. No decision reads those along a call's path, so they only warn.
fn faults(cluster: &Cluster) -> impl Iterator<Item = Finding> {
    let invalid = cluster.invalid().filter(|object| !is_workload(object.header.id.kind));
    invalid.flat_map(|object| {
        let most = if object.header.id.kind.is_along_the_path() {
            Severity::Warning
        } else {
            Severity::Error
        };
        cluster.findings_of(object).map(move |it| Finding { severity: it.severity.min(most), ..it })
    })
}

/// Other tools check these, and a repository has many patches to them that are no whole objects.
fn is_workload(kind: Kind) -> bool {
    kind.info().need == Need::Workloads
}

/// The control planes that keep hosts cluster-local, unless nothing shows that one has to.
fn control_planes(clusters: &BTreeMap<Name, Cluster>) -> Vec<ControlPlane<'_>> {
    let with_sidecars = |it: &&Cluster| {
        mesh_profile(it.rules().profile).uses_cluster_local()
            && (clusters.len() > 1 || it.rules().spec().manage_service_settings)
    };
    let planes = clusters.values().filter(with_sidecars).map(|cluster| {
        let plane = ControlPlane::of(&cluster.name, cluster.rules().spec());
        (plane.primary, plane)
    });
    planes.collect::<BTreeMap<_, _>>().into_values().collect()
}
