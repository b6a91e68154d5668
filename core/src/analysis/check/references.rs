//! `unknown-namespace`: names in an `exportTo`, and policies' own namespaces, that are likely misspelt.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::base::{Code, Finding, Name, Spanned, listed, nearest};
use crate::index::Cluster;
use crate::model::{ExportTo, Kind, ObjectHeader};

/// To look for a near miss among more namespaces than this, for each finding, would be quadratic.
const MAX_SEARCHED: usize = 1000;

/// The namespaces of all clusters. None if the input does not tell.
pub(super) struct KnownNamespaces<'a>(Option<BTreeSet<&'a Name>>);

impl<'a> KnownNamespaces<'a> {
    pub(super) fn of(clusters: impl Iterator<Item = &'a Cluster> + Clone) -> Self {
        let known = |cluster: &'a Cluster| {
            cluster.namespaces().into_iter().chain(cluster.rules().gateway_namespace())
        };
        Self(lists_namespaces(clusters.clone()).then(|| clusters.flat_map(known).collect()))
    }

    pub(super) fn check(&self, cluster: &Cluster) -> Vec<Finding> {
        let rules = cluster.rules();
        let mut findings = Vec::new();
        let mut check = |header, written| findings.extend(self.unknown(header, written));
        // An exception repeats the limits that it does not replace.
        let mut seen = BTreeSet::new();
        for (header, settings) in rules.all_settings() {
            let written = settings.export_to.as_ref();
            check(header, written.filter(|it| seen.insert(Arc::as_ptr(&it.value))));
        }
        if let Some(config) = &rules.mesh_config {
            check(&config.header, config.default_export_to(Kind::Service));
            check(&config.header, config.default_export_to(Kind::VirtualService));
        }
        for objects in cluster.by_namespace.values() {
            if let Some(namespace) = &objects.namespace {
                check(&namespace.header, namespace.inline.export_to.as_ref());
            }
            for service in objects.services.values() {
                check(&service.header, service.inline.export_to.as_ref());
            }
            for object in objects.networking.values() {
                check(&object.header, object.export_to.as_ref());
            }
        }
        findings
    }

    pub(super) fn unknown(
        &self,
        header: &ObjectHeader,
        written: Option<&Spanned<Arc<ExportTo>>>,
    ) -> Option<Finding> {
        let (known, written) = (self.0.as_ref()?, written?);
        let unknown: Vec<_> =
            written.value.names.iter().filter(|name| !known.contains(name)).collect();
        let searched = known.iter().take(MAX_SEARCHED).map(|name| &***name);
        let near = nearest(unknown.first()?, searched);
        let message = format!("{} names {}, which no cluster has", header.id, listed(&unknown));
        let finding = header.finding(Code::UnknownNamespace, message).at(written.span);
        Some(
            near.into_iter()
                .fold(finding, |f, near| f.with_help(format!("did you mean `{near}`?"))),
        )
    }
}

/// An input without any Namespace does not tell which ones exist.
fn lists_namespaces<'a>(clusters: impl Iterator<Item = &'a Cluster>) -> bool {
    let mut by_namespace = clusters.flat_map(|cluster| cluster.by_namespace.values());
    by_namespace.any(|objects| objects.namespace.is_some())
}

/// The policies in a namespace that has nothing else in any cluster, so that they apply to nothing.
pub(super) fn stray_policies(clusters: &BTreeMap<Name, Cluster>) -> Vec<Finding> {
    if !lists_namespaces(clusters.values()) {
        return Vec::new();
    }
    let all = clusters.values().flat_map(|cluster| &cluster.by_namespace);
    let known: BTreeSet<&str> =
        all.filter(|(_, objects)| objects.has_objects()).map(|(name, _)| &**name).collect();
    let mut findings = Vec::new();
    for (name, rules) in clusters.iter().map(|(name, cluster)| (name, cluster.rules())) {
        let is_stray = |home: &Name| *home != rules.root_namespace && !known.contains(&**home);
        for (home, policies) in rules.policies.iter().filter(|(home, _)| is_stray(home)) {
            let help = match nearest(home, known.iter().copied().take(MAX_SEARCHED)) {
                Some(near) => format!("did you mean `{near}`?"),
                None => {
                    "set its `metadata.namespace`, or add that Namespace to the input".to_owned()
                }
            };
            findings.extend(policies.iter().map(|policy| &policy.header).map(|header| {
                let message = format!("{} is in a namespace that no cluster has", header.id);
                header.finding(Code::UnknownNamespace, message).with_help(&help).in_cluster(name)
            }));
        }
    }
    findings
}
