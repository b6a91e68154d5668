//! What `diff` keeps of the older input, so that it does not mistake a change for a new layout.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::object::Object;
use super::roots::Root;

#[derive(Clone, Debug, Default)]
pub(crate) struct Memory {
    /// The kind and the name of each rule that was deployed, or built together with Services. Such
    /// a rule is gone once it only lies around.
    rules: BTreeSet<(String, String)>,
    /// By their folders. An overlay stays its cluster when its last alternative goes.
    clusters: BTreeMap<PathBuf, String>,
}

impl Memory {
    pub(super) fn of(roots: &[Root<'_>]) -> Self {
        let parts = roots.iter().flat_map(|root| &root.parts).filter(|part| {
            part.depth > 0 || part.kind != "file" && part.objects.iter().any(|it| it.is_service())
        });
        let rules = parts.flat_map(|part| &part.objects).filter(|it| it.is_rule());
        let clusters =
            roots.iter().filter_map(|root| Some((root.folder.clone(), root.cluster.clone()?)));
        Self { rules: rules.map(|it| key(it)).collect(), clusters: clusters.collect() }
    }

    pub(super) fn extend(&mut self, more: Self) {
        self.rules.extend(more.rules);
        self.clusters.extend(more.clusters);
    }

    /// Whether these objects, which nothing deploys or includes, are rules that something did.
    pub(super) fn are_left_over<'o>(&self, objects: impl Iterator<Item = &'o Object>) -> bool {
        let (services, others): (Vec<_>, Vec<_>) = objects.partition(|it| it.is_service());
        services.is_empty() && others.iter().any(|it| it.is_rule() && self.rules.contains(&key(it)))
    }

    pub(super) fn keep_clusters(&self, roots: &mut [Root<'_>]) {
        for root in roots.iter_mut().filter(|root| root.cluster.is_none() && !root.is_loose()) {
            root.cluster = self.clusters.get(&root.folder).cloned();
        }
    }
}

/// Without the namespace, which the deployer may have set.
fn key(rule: &Object) -> (String, String) {
    (rule.kind().to_owned(), rule.name().to_owned())
}
