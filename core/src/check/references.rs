//! `unknown-namespace`: names in an `exportTo` that are likely slips.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::cluster::Cluster;
use crate::finding::{Code, Finding};
use crate::name::Name;
use crate::object::{Head, Kind, Written};
use crate::rule::Audience;
use crate::text::{listed, nearest};

/// To look for a near miss among more namespaces than this, for each finding, would be quadratic.
const MAX_SEARCHED: usize = 1000;

/// The namespaces of all clusters. None if the input has no Namespace, and so does not tell.
pub(super) struct KnownNamespaces<'a>(Option<BTreeSet<&'a Name>>);

impl<'a> KnownNamespaces<'a> {
    pub(super) fn of(clusters: impl Iterator<Item = &'a Cluster> + Clone) -> Self {
        let mut spaces = clusters.clone().flat_map(|cluster| cluster.spaces.values());
        let known = |cluster: &'a Cluster| {
            cluster.namespaces().into_iter().chain(cluster.rules().gateway_namespace())
        };
        Self(
            spaces
                .any(|space| space.namespace.is_some())
                .then(|| clusters.flat_map(known).collect()),
        )
    }

    pub(super) fn check(&self, cluster: &Cluster) -> Vec<Finding> {
        let rules = cluster.rules();
        let mut findings = Vec::new();
        let mut check = |head, written| findings.extend(self.unknown(head, written));
        for (head, settings) in rules.all_settings() {
            check(head, settings.export_to.as_ref());
        }
        if let Some(config) = &rules.mesh_config {
            check(&config.head, config.default_export_to(Kind::Service));
            check(&config.head, config.default_export_to(Kind::VirtualService));
        }
        for space in cluster.spaces.values() {
            if let Some(namespace) = &space.namespace {
                check(&namespace.head, namespace.markers.export_to.as_ref());
            }
            for service in space.services.values() {
                check(&service.head, service.markers.export_to.as_ref());
            }
            for object in space.networking.values() {
                check(&object.head, object.export_to.as_ref());
            }
        }
        findings
    }

    pub(super) fn unknown(
        &self,
        head: &Head,
        written: Option<&Written<Arc<Audience>>>,
    ) -> Option<Finding> {
        let (known, written) = (self.0.as_ref()?, written?);
        let unknown: Vec<_> =
            written.value.names.iter().filter(|name| !known.contains(name)).collect();
        let searched = known.iter().take(MAX_SEARCHED).map(|name| &***name);
        let near = nearest(unknown.first()?, searched);
        let message = format!("{} names {}, which no cluster has", head.id, listed(&unknown));
        let finding = Finding::on(head, Code::UnknownNamespace, message).at(written.span);
        Some(
            near.into_iter()
                .fold(finding, |f, near| f.with_help(format!("did you mean `{near}`?"))),
        )
    }
}
