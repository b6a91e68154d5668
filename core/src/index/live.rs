//! A cluster that changes while it is asked about, as a watch on its API server shows it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::value::RawValue;

use crate::base::{ClusterName, Error, listed, quoted};
use crate::index::Cluster;
use crate::load::{LiveObject, ObjectKey};
use crate::model::{ObjectId, Options};

/// The index of one cluster, kept up to date one object at a time.
///
/// Unlike a [`Fleet`](crate::Fleet) it goes on answering while an object is invalid, since a
/// cluster has to be fixed while it runs.
#[derive(Debug)]
pub struct LiveCluster {
    pub(crate) index: Cluster,
    pub(crate) manifests: BTreeMap<ObjectId, Box<RawValue>>,
    rules_version: u64,
}

impl LiveCluster {
    /// A cluster with no objects yet.
    pub fn new(name: &str, options: Options) -> Result<Self, Error> {
        options.check()?;
        let ClusterName(name) = name.to_owned().try_into().map_err(Error::new)?;
        let index = Cluster::new(name, Arc::new(options), []);
        Ok(Self { index, manifests: BTreeMap::new(), rules_version: 0 })
    }

    /// Adds or replaces an object. Returns whether anything that exportgate reads has changed.
    pub fn insert(&mut self, LiveObject { object, manifest }: LiveObject) -> bool {
        let id = &object.header().id;
        if self.manifests.get(id).is_some_and(|known| known.get() == manifest.get()) {
            return false;
        }
        self.rules_version += u64::from(id.affects_rules());
        self.manifests.insert(id.clone(), manifest);
        self.index.replace(object);
        true
    }

    /// Returns whether the object was there.
    pub fn remove(&mut self, ObjectKey(id): &ObjectKey) -> bool {
        if self.manifests.remove(id).is_none() {
            return false;
        }
        self.rules_version += u64::from(id.affects_rules());
        self.index.remove(id);
        true
    }

    /// Grows whenever a policy, a guardrail, the ExportMesh, a MeshConfig or Istio's default
    /// revision changes.
    pub fn rules_version(&self) -> u64 {
        self.rules_version
    }

    /// The namespace in which the MeshConfig is looked for, and the ConfigMap's name if the
    /// ExportMesh gives one.
    pub fn mesh_config_place(&self) -> (&str, Option<&str>) {
        self.index.mesh_config_place()
    }

    /// Whether the ExportMesh has `filter`.
    pub fn has_filter(&self) -> bool {
        self.index.rules().spec().filter.is_some()
    }

    /// The namespace of the east-west gateway: the ExportMesh's choice, or else the root namespace.
    pub fn east_west_namespace(&self) -> &str {
        self.index.rules().east_west_namespace()
    }

    /// Fails if the ExportMesh declares clusters, and this is none of them.
    pub fn check_declared(&self) -> Result<(), Error> {
        self.index.check_declared()
    }
}

impl Cluster {
    /// Why the rules of a live cluster are incomplete, though none is invalid.
    pub(crate) fn why_suspended(&self) -> Option<String> {
        let missing = || Some(self.rules().missing_mesh_config()?.message);
        self.check_declared().err().map(|error| error.message).or_else(missing)
    }

    pub(crate) fn check_declared(&self) -> Result<(), Error> {
        let rules = self.rules();
        if !rules.is_undeclared() {
            return Ok(());
        }
        let declared = listed(rules.spec().clusters.iter().map(|cluster| &cluster.name.0));
        let message = format!("the ExportMesh does not declare the cluster {}", quoted(&self.name));
        Err(Error::new(message).with_help(format!("it declares {declared}")))
    }
}
