//! The clusters of an older input, beside a newer one that declares them.
//!
//! To declare a cluster does not create it. An input without an ExportMesh does not say which
//! clusters there are, and a live cluster shows nothing of the others.

use std::collections::BTreeSet;

use crate::base::Name;
use crate::index::{Cluster, Fleet, ONLY_CLUSTER};

/// An older input, with the clusters that it only failed to name.
#[derive(Debug)]
pub(crate) struct Earlier<'f> {
    given: &'f Fleet,
    completed: Option<Fleet>,
    /// The clusters that exist, and whose objects are unknown since only others were read live.
    pub unread: BTreeSet<Name>,
}

impl<'f> Earlier<'f> {
    pub(crate) fn beside(given: &'f Fleet, new: &Fleet) -> Self {
        let is_live = given.clusters.values().any(|cluster| cluster.is_live);
        let (was_declared, is_declared) = (declared(given), declared(new));
        let names_none = was_declared.is_empty() && given.named.is_empty();
        let existed = |name: &&Name| {
            if was_declared.is_empty() {
                // Among the folders of other clusters, a further one is a new cluster.
                names_none || is_declared.contains(name) && (is_live || !new.named.contains(*name))
            } else {
                was_declared.contains(name)
            }
        };
        let unnamed = new.clusters.keys().filter(|name| !given.clusters.contains_key(*name));
        let unnamed: BTreeSet<Name> = unnamed.filter(existed).cloned().collect();
        if is_live || unnamed.is_empty() {
            return Self { given, completed: None, unread: unnamed };
        }
        let mut completed = given.clone();
        let options =
            given.clusters.values().next().map(|it| it.options.clone()).unwrap_or_default();
        if names_none && !new.clusters.contains_key(ONLY_CLUSTER) {
            completed.clusters.clear();
        }
        for name in unnamed {
            let cluster = Cluster::new(name.clone(), options.clone(), given.everywhere.clone());
            completed.clusters.insert(name, cluster);
        }
        Self { given, completed: Some(completed), unread: BTreeSet::new() }
    }

    pub(crate) fn fleet(&self) -> &Fleet {
        self.completed.as_ref().unwrap_or(self.given)
    }
}

fn declared(fleet: &Fleet) -> BTreeSet<&Name> {
    let specs = fleet.clusters.values().flat_map(|cluster| &cluster.rules().spec().clusters);
    specs.map(|spec| &spec.name.0).collect()
}
