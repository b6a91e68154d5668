//! The findings on one object, without a look at the rest of its cluster.

use super::publishing::{forbidden_gateway, resolve_gateway};
use super::references::KnownNamespaces;
use super::{Importers, ObjectChecks, Routes, entry_points, graded, waypoint};
use crate::base::Finding;
use crate::index::{Cluster, Directory};
use crate::model::{Kind, Object, ObjectId};
use crate::policy::Resolver;

/// The findings on an object that is no rule and no Namespace, which `cluster` has unless it is none.
///
/// It also answers for the routes that it has a part in, and a Service for its owner's
/// ServiceExports. One that `is_new` answers for all of them, since anyone can mark one as managed.
pub(crate) fn on_object(
    cluster: &Cluster,
    id: &ObjectId,
    object: Option<&Object>,
    is_new: bool,
) -> Vec<Finding> {
    let home = id.namespace.as_deref().unwrap_or_default();
    let objects = cluster.in_namespace(home);
    let requests = || {
        let exports = objects.exports_of(&id.name).iter().filter(|_| id.kind == Kind::Service);
        exports.filter(|export| is_new || !export.is_managed)
    };
    let of_routes = entry_points::forbidden_around(cluster, id, object);
    if object.is_none() && requests().next().is_none() {
        return of_routes;
    }
    let (resolver, directory) = (Resolver::new(cluster, home), Directory::new(cluster));
    let importers = Importers::unseen(cluster.rules());
    let checks = ObjectChecks::new(&resolver, &directory, &importers);
    let name = if let Some(Object::Export(export)) = object { &export.service } else { &id.name };
    let resolution = objects.services.get(name).map(|service| resolver.resolve(service));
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
        (Some(Object::Route(_)), _) => (Routes::of(cluster).broken(id, None), None),
        (Some(Object::Gateway(gateway)), _) => {
            let resolution = resolve_gateway(cluster, gateway);
            let forbidden = resolution.map(|it| forbidden_gateway(gateway, &it, cluster.rules()));
            (forbidden.unwrap_or_default(), None)
        }
        (Some(Object::Invalid(invalid)), _) => {
            (invalid.findings.iter().map(|it| graded(it.clone(), cluster.rules())).collect(), None)
        }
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
    findings.extend(of_routes);
    findings
}
