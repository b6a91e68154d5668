//! Every cluster of the mesh, for output that one cluster needs and that depends on the others.

use std::borrow::Cow;
use std::collections::BTreeMap;

use crate::base::{Name, listed, quoted};
use crate::index::Cluster;
use crate::model::ObjectId;

/// The clusters of the input and of the ExportMesh. A declared one that has no Services in the
/// input is assumed to have those of the cluster that is rendered.
#[derive(Debug)]
pub(crate) struct Peers<'a> {
    home: &'a Cluster,
    clusters: BTreeMap<&'a Name, Cow<'a, Cluster>>,
}

impl<'a> Peers<'a> {
    pub(crate) fn around(home: &'a Cluster, input: &'a BTreeMap<Name, Cluster>) -> Self {
        let mut clusters: BTreeMap<_, _> =
            input.iter().map(|(name, cluster)| (name, Cow::Borrowed(cluster))).collect();
        for name in home.rules().spec().clusters.iter().map(|declared| &declared.name.0) {
            let given = input.get(name);
            if *name != home.name && given.is_none_or(|it| it.services().next().is_none()) {
                clusters.insert(name, Cow::Owned(home.as_if_it_were(name, given)));
            }
        }
        Self { home, clusters }
    }

    /// By name, with the cluster that is rendered among them.
    pub(crate) fn all(&self) -> impl Iterator<Item = &Cluster> {
        self.clusters.values().map(|cluster| &**cluster)
    }

    pub(crate) fn get(&self, name: &Name) -> &Cluster {
        self.clusters.get(name).map_or(self.home, |cluster| cluster)
    }

    /// Says which of the clusters that `is_used` takes were assumed, if any were.
    pub(crate) fn assumption(&self, is_used: impl Fn(&Name) -> bool) -> Option<String> {
        let assumed = self.clusters.iter().filter(|(_, it)| matches!(it, Cow::Owned(_)));
        let assumed: Vec<_> = assumed.filter(|(name, _)| is_used(name)).collect();
        let is_lacking = |id: &&ObjectId| {
            !id.installs_istio() && assumed.iter().any(|(_, cluster)| cluster.get(id).is_none())
        };
        let without = self.home.rule_ids().find(is_lacking);
        let without = without.map(|id| format!(", but not its own rules, such as {id}"));
        (!assumed.is_empty()).then(|| {
            format!(
                "the input has no Services for {}, so this assumes those of {} there{}",
                listed(assumed.iter().map(|(name, _)| name)),
                quoted(&self.home.name),
                without.unwrap_or_default()
            )
        })
    }
}
