//! Which Services a live cluster shows to have EndpointSlices.
//!
//! Only a whole list proves that a Service has none. So a live source must be an
//! `EndpointSliceList`, and single EndpointSlices can only add to it.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::{Name, Node, Source};
use crate::load::TypeMeta;
use crate::model::{Kind, Service};

#[derive(Debug, Default)]
pub(crate) struct EndpointSlices {
    listed_clusters: BTreeSet<Name>,
    /// By the cluster that they were given for, if any: their namespace and their Service's name.
    services: BTreeMap<Option<Name>, BTreeSet<(Name, Name)>>,
}

impl EndpointSlices {
    /// Notes a list whose items are of the type `meta`.
    pub(crate) fn note_list(&mut self, meta: TypeMeta<'_>, source: &Source) {
        if source.live && meta.kind == Some(Kind::EndpointSlice.name()) {
            self.listed_clusters.extend(source.cluster.clone());
        }
    }

    /// Notes a manifest of any kind.
    pub(crate) fn note(
        &mut self,
        meta: TypeMeta<'_>,
        node: &Node<'_>,
        source: &Source,
        home: &str,
    ) {
        let text = |path: &[&str]| node.get(path).and_then(Node::text);
        let service = match meta.kind {
            Some("EndpointSlice") => text(&["metadata", "labels", "kubernetes.io/service-name"]),
            // Kubernetes mirrors these into EndpointSlices.
            Some("Endpoints") => text(&["metadata", "name"]),
            _ => None,
        };
        let Some(service) = service else { return };
        let namespace = text(&["metadata", "namespace"]).unwrap_or(home);
        let services = self.services.entry(source.cluster.clone()).or_default();
        services.insert((namespace.into(), service.into()));
    }

    /// Whether a Service has no selector, and `cluster` is known to have no EndpointSlice for it.
    pub(crate) fn are_absent(&self, cluster: &Name, service: &Service) -> bool {
        let is_listed = |scope: Option<Name>| {
            let key = (service.header.namespace().into(), service.header.name().clone());
            self.services.get(&scope).is_some_and(|services| services.contains(&key))
        };
        self.listed_clusters.contains(cluster)
            && !service.selects_pods()
            && !is_listed(Some(cluster.clone()))
            && !is_listed(None)
    }
}
