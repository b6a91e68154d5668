//! The findings on one object, without a look at the rest of its cluster.

use super::references::KnownNamespaces;
use super::{Importers, ObjectChecks, Routes, waypoint};
use crate::base::Finding;
use crate::index::{Cluster, Directory};
use crate::model::{Kind, Object, ObjectId};
use crate::policy::Resolver;

/// The findings on a Service, a ServiceExport or an Istio object, which `cluster` has unless it is
/// none. A Service also answers for its unmanaged ServiceExports.
pub(crate) fn on_object(cluster: &Cluster, id: &ObjectId, object: Option<&Object>) -> Vec<Finding> {
    let home = id.namespace.as_deref().unwrap_or_default();
    let objects = cluster.in_namespace(home);
    let requests = || objects.owners_exports(&id.name).filter(|_| id.kind == Kind::Service);
    if object.is_none() && requests().next().is_none() {
        return Vec::new();
    }
    let (resolver, directory) = (Resolver::new(cluster, home), Directory::new(cluster));
    let importers = Importers::unseen(cluster.rules());
    let checks = ObjectChecks::new(&resolver, &directory, &importers);
    let resolution = objects.services.get(&id.name).map(|service| resolver.resolve(service));
    let (mut findings, export_to) = match (object, &resolution) {
        (Some(Object::Service(service)), Some(resolution)) => {
            let mut findings = checks.service(resolution);
            findings.extend(waypoint::check(cluster, resolution));
            let (routes, naming) = (Routes::of(cluster), cluster.traffic.naming(home, &id.name));
            findings.extend(naming.flat_map(|route| routes.broken(route, Some(id))));
            (findings, service.inline.export_to.as_ref())
        }
        (Some(Object::Export(export)), _) => (checks.export(export, resolution.as_ref()), None),
        (Some(Object::Networking(object)), _) => {
            let broken = Routes::of(cluster).broken(id, None);
            ([checks.networking(object), broken].concat(), object.export_to.as_ref())
        }
        (Some(Object::Invalid(invalid)), _) => (invalid.findings.clone(), None),
        _ => (Vec::new(), None),
    };
    let mut named = export_to.iter().flat_map(|written| &written.value.names);
    if let Some(object) = object
        && named.any(|name| cluster.in_namespace(name).namespace.is_none())
    {
        findings
            .extend(KnownNamespaces::of([cluster].into_iter()).unknown(object.header(), export_to));
    }
    findings.extend(requests().flat_map(|export| checks.export(export, resolution.as_ref())));
    findings
}
