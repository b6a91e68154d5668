//! A primary cluster and its remotes, whose proxies share one istiod.
//!
//! That istiod reads Services from every cluster of the mesh, but its MeshConfig and its
//! WasmPlugins from the primary alone.

use crate::base::Name;
use crate::model::MeshSpec;

#[derive(Debug)]
pub(crate) struct ControlPlane<'a> {
    pub primary: &'a Name,
    pub remotes: Vec<&'a Name>,
}

impl<'a> ControlPlane<'a> {
    /// The one that serves the proxies of `cluster`.
    pub(crate) fn of(cluster: &'a Name, mesh: &'a MeshSpec) -> Self {
        let primary = mesh.primary_of(cluster).unwrap_or(cluster);
        let names = mesh.clusters.iter().map(|declared| &declared.name.0);
        let remotes = names.filter(|name| mesh.primary_of(name) == Some(primary)).collect();
        Self { primary, remotes }
    }

    /// The primary, and then the remotes.
    pub(crate) fn clusters(&self) -> impl Iterator<Item = &'a Name> {
        [self.primary].into_iter().chain(self.remotes.iter().copied())
    }

    /// Its clusters in which a call to an endpoint of `exporter` crosses clusters.
    pub(crate) fn importers_of(&self, exporter: &str) -> impl Iterator<Item = &'a Name> {
        self.clusters().filter(move |name| ***name != *exporter)
    }

    /// Whether it has any such cluster. Only then does `clusterLocal` affect those endpoints.
    pub(crate) fn imports_from(&self, exporter: &str) -> bool {
        self.importers_of(exporter).next().is_some()
    }

    /// Tells where output belongs that was rendered for `cluster`, if that is a remote.
    pub(crate) fn remote_note(&self, cluster: &Name) -> Option<String> {
        let primary = self.primary;
        (primary != cluster).then(|| {
            format!(
                "`{cluster}` is a remote, so apply this in `{primary}`: istiod reads it only there"
            )
        })
    }
}
