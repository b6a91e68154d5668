//! Whether istiod shows a Service to the proxies of a namespace.

use crate::index::{Cluster, Rules};
use crate::model::{ExportTo, Kind, Service, Subject};
use crate::policy::Resolution;

/// By its annotation as it stands, or else by the default of the istiod that has `rules`.
pub(crate) fn is_shown_as_written(rules: &Rules, service: &Service, namespace: &str) -> bool {
    let written =
        service.annotation().map_or(rules.default_export_to(Kind::Service), |it| &it.value);
    written.accepts(Subject::namespace(namespace, None), service.header.namespace())
}

/// Once the decision is applied. The annotation of an exported Service then names the east-west
/// gateway's namespace too, unless it is its owner's, or names nobody.
pub(crate) fn is_shown_as_decided(
    cluster: &Cluster,
    resolution: &Resolution<'_>,
    namespace: &str,
) -> bool {
    let (service, lists) = (resolution.service, resolution.export_to_lists());
    let is_gateway = cluster.rules().gateway_namespace().is_some_and(|name| **name == *namespace);
    if is_gateway && resolution.reason.is_exported() {
        if service.inline.export_to.is_some() {
            return is_shown_as_written(cluster.rules(), service, namespace);
        } else if lists != [cluster.rules().default_export_to(Kind::Service)] {
            return !lists.contains(&&ExportTo::default());
        }
    }
    lists.iter().all(|list| list.accepts(cluster.namespace(namespace), service.header.namespace()))
}
