//! `export-not-expressible`: decisions that Istio's cluster-local hosts cannot carry out.
//!
//! `clusterLocal` is one switch for a host. It drops the endpoints of all other clusters or of none,
//! and only those that istiod sends by EDS.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::{Code, Finding, Name, listed, quoted};
use crate::index::Cluster;
use crate::model::{ControlPlane, ObjectId, Service};
use crate::policy::{Level, Resolution};

/// A Service in one cluster.
#[derive(Clone, Copy)]
struct ServiceCopy<'a> {
    cluster: &'a Name,
    service: &'a Service,
    is_exported: bool,
}

/// The copies of each Service that can have endpoints.
#[derive(Default)]
pub(crate) struct Hosts<'a> {
    copies: BTreeMap<&'a ObjectId, Vec<ServiceCopy<'a>>>,
    /// By cluster, the headless Services that a rule keeps from being exported.
    headless: BTreeMap<&'a Name, Vec<&'a Service>>,
}

impl<'a> Hosts<'a> {
    pub(crate) fn note(&mut self, cluster: &'a Cluster, resolution: &Resolution<'a>) {
        let (service, is_exported) = (resolution.service, resolution.reason.is_exported());
        if !cluster.can_have_endpoints(service) {
            return;
        }
        if !service.is_headless {
            let copy = ServiceCopy { cluster: &cluster.name, service, is_exported };
            self.copies.entry(&service.header.id).or_default().push(copy);
            return;
        }
        let inherited = resolution.export.winner();
        let is_ruled = inherited.level > Level::Default || resolution.mode < inherited.value;
        if !is_exported && is_ruled {
            self.headless.entry(&cluster.name).or_default().push(service);
        }
    }

    /// What the proxies of `planes` lose or get, once their MeshConfigs are as rendered.
    /// A cluster that `is_alone` in the input stands in for the others.
    pub(crate) fn findings(&self, planes: &[ControlPlane<'_>], is_alone: bool) -> Vec<Finding> {
        let lost = self.copies.values().flat_map(|copies| {
            let exported = copies.iter().filter(|copy| copy.is_exported);
            exported.filter_map(|copy| lost(*copy, copies, planes))
        });
        let is_imported =
            |cluster: &str| is_alone || planes.iter().any(|plane| plane.imports_from(cluster));
        let headless = self.headless.iter().filter(|(cluster, _)| is_imported(cluster));
        lost.chain(headless.filter_map(|(cluster, services)| shared(cluster, services))).collect()
    }
}

/// The finding on an exported copy whose host some cluster must keep local for another copy's sake.
fn lost(
    exported: ServiceCopy<'_>,
    copies: &[ServiceCopy<'_>],
    planes: &[ControlPlane<'_>],
) -> Option<Finding> {
    let (mut callers, mut unexported) = (BTreeSet::new(), BTreeMap::new());
    for plane in planes.iter().filter(|plane| plane.imports_from(exported.cluster)) {
        for copy in copies.iter().filter(|it| !it.is_exported && plane.imports_from(it.cluster)) {
            callers.extend(plane.importers_of(exported.cluster));
            unexported.insert(copy.cluster, copy.service);
        }
    }
    let (header, other) = (&exported.service.header, unexported.values().next()?.header.place());
    let message = format!(
        "{} is exported from {}, but callers in {} lose it: their MeshConfig must keep the host \
         cluster-local, since it is not exported from {}",
        header.id,
        quoted(exported.cluster),
        listed(&callers),
        listed(unexported.keys()),
    );
    let mut finding = header.finding(Code::ExportNotExpressible, message).with_help(
        "export all copies or none, or give this one another name; only Istio's MCS mode can tell \
         copies apart",
    );
    if other != finding.place {
        finding = finding.with_related(other, "this copy is not exported");
    }
    Some(finding.with_entries(callers.into_iter().cloned().collect()).in_cluster(exported.cluster))
}

/// One finding for all of a cluster's headless Services that are not exported.
fn shared(cluster: &Name, services: &[&Service]) -> Option<Finding> {
    let names = services.iter().map(|it| format!("{}/{}", it.header.namespace(), it.header.name()));
    let message = format!(
        "`clusterLocal` does not cover headless Services, so istiod still gives other clusters on \
         the same network the pod addresses of {}",
        listed(names)
    );
    let finding = services.first()?.header.finding(Code::ExportNotExpressible, message);
    let help = "to keep such callers out, use the filter or a network policy";
    Some(finding.with_help(help).in_cluster(cluster))
}
