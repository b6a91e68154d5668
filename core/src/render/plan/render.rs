//! Carries the plan out on manifests.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;
use serde_json::{Map, Value};

use super::desired::DesiredState;
use super::{Action, Change, Patch};
use crate::base::{Error, Finding, Source};
use crate::index::{Cluster, Directory, Fleet};
use crate::load::{Document, Documents};
use crate::model::{Object, ServiceExport};
use crate::policy::Resolver;

/// A cluster's manifests with the plan applied.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Rendering {
    /// Every manifest, in the order of the input. A new ServiceExport follows its Service.
    #[serde(skip)]
    pub manifests: Vec<Value>,
    /// What was changed, in the order of the input.
    pub changes: Vec<RenderedChange>,
    /// Warnings: what the plan cannot bring about, and manifests that are in no cluster.
    pub findings: Vec<Finding>,
}

/// A change, and its result.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RenderedChange {
    /// The change.
    #[serde(flatten)]
    pub change: Change,
    /// The object that it leaves, unless it deletes one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manifest: Option<Value>,
}

pub(crate) fn render<'s>(
    fleet: &Fleet,
    cluster: Option<&str>,
    sources: impl IntoIterator<Item = &'s Source>,
) -> Result<Rendering, Error> {
    let cluster = fleet.one_cluster(cluster)?;
    let (documents, findings) = documents(fleet, cluster).read(sources)?;
    let (objects, manifests): (Vec<_>, Vec<_>) =
        documents.into_iter().map(|Document { object, json }| (object, json)).unzip();
    let mut rendering = Rendering { manifests: Vec::new(), changes: Vec::new(), findings };
    let changes = plan(cluster, objects.iter().flatten(), &mut rendering.findings);

    for (object, manifest) in objects.iter().zip(manifests) {
        let of_its_name = object.as_ref().and_then(|object| changes.get(&key(object)));
        let changes = of_its_name.map_or(&[][..], Vec::as_slice);
        match object {
            Some(Object::Service(_)) => rendering.add_service(manifest, changes),
            Some(Object::Export(export)) => rendering.add_export(export, manifest, changes),
            _ => rendering.manifests.push(manifest),
        }
    }
    Ok(rendering)
}

pub(super) fn documents<'c>(fleet: &'c Fleet, cluster: &'c Cluster) -> Documents<'c> {
    let default_namespace = cluster.options.default_namespace();
    Documents::new(&cluster.name, fleet.clusters.keys().collect(), default_namespace)
}

/// A namespace and a name, which a Service and its ServiceExports share.
type Key<'a> = (&'a str, &'a str);

fn key(object: &Object) -> Key<'_> {
    (object.header().namespace(), object.header().name())
}

/// The changes that bring `objects`, a part of `cluster`, to their desired state.
fn plan<'a>(
    cluster: &'a Cluster,
    objects: impl Iterator<Item = &'a Object>,
    findings: &mut Vec<Finding>,
) -> BTreeMap<Key<'a>, Vec<Change>> {
    let (mut services, mut exports) = (BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
    for object in objects {
        match object {
            Object::Service(service) => services.extend([(key(object), service)]),
            Object::Export(export) => exports.entry(key(object)).or_default().push(export.clone()),
            _ => {}
        }
    }
    let directory = Directory::new(cluster);
    let keys: BTreeSet<Key<'a>> = services.keys().chain(exports.keys()).copied().collect();
    let changes = keys.into_iter().map(|key @ (namespace, name)| {
        let exports: &[Arc<ServiceExport>] = exports.get(&key).map_or(&[], Vec::as_slice);
        let resolver = Resolver::new(cluster, namespace);
        let Some(service) = services.get(&key).copied().or(resolver.objects.services.get(name))
        else {
            return (key, Change::for_orphans(exports).collect());
        };
        let resolution = resolver.resolve(service);
        findings.extend(
            resolver
                .profile()
                .cannot_export(&resolver, &resolution)
                .map(|it| it.in_cluster(&cluster.name)),
        );
        (key, DesiredState::of(&resolver, &resolution, &directory).changes(&resolution, exports))
    });
    changes.collect()
}

impl Rendering {
    fn add_service(&mut self, mut service: Value, changes: &[Change]) {
        let metadata = |key| service.get("metadata")?.get(key)?.as_str().map(String::from);
        let (uid, has_namespace) = (metadata("uid"), metadata("namespace").is_some());
        let mut export = None;
        for change in changes {
            if let Action::PatchService(patch) = &change.action {
                patch.apply_to(&mut service);
                self.note(change, Some(&service));
            } else if let Some(mut manifest) = change.export_manifest(uid.as_deref()) {
                // Whatever gives the Service its namespace later on gives the same to its export.
                if let Some(metadata) = metadata_of(&mut manifest).filter(|_| !has_namespace) {
                    metadata.shift_remove("namespace");
                }
                self.note(change, Some(&manifest));
                export = Some(manifest);
            }
        }
        self.manifests.extend([service].into_iter().chain(export));
    }

    fn add_export(&mut self, export: &ServiceExport, manifest: Value, changes: &[Change]) {
        let deletion = Action::DeleteExport { group: export.header.id.group };
        match changes.iter().find(|change| change.action == deletion) {
            Some(change) => self.note(change, None),
            None => self.manifests.push(manifest),
        }
    }

    fn note(&mut self, change: &Change, manifest: Option<&Value>) {
        self.changes.push(RenderedChange { change: change.clone(), manifest: manifest.cloned() });
    }
}

fn metadata_of(manifest: &mut Value) -> Option<&mut Map<String, Value>> {
    manifest.get_mut("metadata")?.as_object_mut()
}

impl Patch {
    fn apply_to(&self, service: &mut Value) {
        let Some(metadata) = metadata_of(service) else { return };
        for (field, entries) in [("labels", &self.labels), ("annotations", &self.annotations)] {
            if entries.is_empty() {
                continue;
            }
            let mut map =
                metadata.get(field).and_then(Value::as_object).cloned().unwrap_or_default();
            for (&key, value) in entries {
                match value {
                    Some(value) => map.insert(key.into(), value.as_str().into()),
                    None => map.shift_remove(key),
                };
            }
            if map.is_empty() {
                metadata.shift_remove(field);
            } else {
                metadata.insert(field.into(), map.into());
            }
        }
    }
}
