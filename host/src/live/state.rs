//! What the watches have brought so far.

use std::collections::{BTreeMap, HashMap};
use std::time::Instant;

use exportgate_core::kinds::Need;
use exportgate_core::{LiveCluster, LiveObject, ObjectKey};
use kube::api::{ApiResource, DynamicObject};
use serde_json::Value;

use super::resource::{OUR_GROUP, Resource};

/// A namespace, and perhaps one name in it.
pub(super) type Place = (String, Option<String>);

pub(crate) struct State {
    pub cluster: LiveCluster,
    versions: HashMap<ObjectKey, ObjectVersion>,
    /// The resources that have been listed, or found to be missing.
    pub(super) listed: BTreeMap<Resource, Option<ApiResource>>,
    /// Where ConfigMaps were last listed.
    pub(super) mesh_config_place: Option<Place>,
    pub(super) failures: BTreeMap<Resource, u64>,
    /// Until when a watch that decisions rest on may still be behind, after it has failed.
    pub(super) behind_until: Option<Instant>,
    /// Whether the API server refuses to show the ConfigMap that is to be the MeshConfig.
    pub(super) is_mesh_config_denied: bool,
}

/// What it takes to write to an object, and no decision reads.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ObjectVersion {
    pub uid: String,
    pub resource_version: String,
    pub generation: Option<i64>,
    pub is_terminating: bool,
    /// Kept for exportgate's own kinds alone.
    pub status: Option<Box<Value>>,
}

impl ObjectVersion {
    pub(super) fn of(key: &ObjectKey, object: &DynamicObject) -> Self {
        let status = object.data.get("status").filter(|_| key.group() == OUR_GROUP);
        Self {
            uid: object.metadata.uid.clone().unwrap_or_default(),
            resource_version: object.metadata.resource_version.clone().unwrap_or_default(),
            generation: object.metadata.generation,
            is_terminating: object.metadata.deletion_timestamp.is_some(),
            status: status.cloned().map(Box::new),
        }
    }
}

impl State {
    pub(super) fn new(cluster: LiveCluster) -> Self {
        let (versions, listed, mesh_config_place, failures) = Default::default();
        Self {
            cluster,
            versions,
            listed,
            mesh_config_place,
            failures,
            behind_until: None,
            is_mesh_config_denied: false,
        }
    }

    /// Whether everything has been listed. It stays so while the API server is away, but not while
    /// the MeshConfig is still to be fetched from a place that the ExportMesh has newly named.
    pub(crate) fn is_synced(&self) -> bool {
        self.unlisted().next().is_none() && !self.has_mesh_config_moved()
    }

    /// Whether it is synced, or lacks only a MeshConfig that there is no use waiting for.
    pub(super) fn is_settled(&self) -> bool {
        self.is_synced()
            || self.is_mesh_config_denied
                && self.unlisted().all(|it| it.kind.need == Need::MeshConfig)
    }

    /// Whether it is synced, and no watch is known to be behind.
    pub(crate) fn is_current(&self) -> bool {
        self.is_synced() && self.behind_until.is_none_or(|time| time < Instant::now())
    }

    pub(super) fn has_mesh_config_moved(&self) -> bool {
        let listed = self.mesh_config_place.as_ref();
        listed.map(|(namespace, name)| (&**namespace, name.as_deref()))
            != Some(self.cluster.mesh_config_place())
    }

    /// The resources that are still to be listed for the first time.
    pub(crate) fn awaited(&self) -> Vec<String> {
        self.unlisted().map(|it| it.to_string()).collect()
    }

    fn unlisted(&self) -> impl Iterator<Item = Resource> {
        Resource::needed_for(Need::Always)
            .chain(Resource::watched_for_mesh_config())
            .filter(|each| !self.listed.contains_key(each))
    }

    /// How often each resource's list or watch has failed.
    pub(crate) fn failures(&self) -> impl Iterator<Item = (String, u64)> {
        self.failures.iter().map(|(resource, count)| (resource.to_string(), *count))
    }

    pub(crate) fn version(&self, key: &ObjectKey) -> Option<&ObjectVersion> {
        self.versions.get(key)
    }

    pub(crate) fn served(&self, group: &str, kind: &str) -> Option<&ApiResource> {
        self.listed.values().flatten().find(|served| served.group == group && served.kind == kind)
    }

    /// Returns whether more has changed than the resource version.
    pub(super) fn insert(&mut self, object: LiveObject, version: ObjectVersion) -> bool {
        let key = object.key();
        let is_new_version = self.versions.remove(&key).is_none_or(|old| {
            version != ObjectVersion { resource_version: version.resource_version.clone(), ..old }
        });
        self.versions.insert(key, version);
        self.cluster.insert(object) || is_new_version
    }

    pub(super) fn remove(&mut self, key: &ObjectKey) -> bool {
        self.versions.remove(key);
        self.cluster.remove(key)
    }

    pub(super) fn keys_of(&self, resource: Resource) -> impl Iterator<Item = &ObjectKey> {
        self.versions.keys().filter(move |k| k.group() == resource.group && resource.is(&k.kind()))
    }
}
