//! The objects of a kind that exportgate owns, and the writes that make them the desired ones.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use exportgate_core::kinds::{KindInfo, MANAGED_BY};
use futures::StreamExt;
use futures::stream::BoxStream;
use kube::api::{Api, ApiResource, DynamicObject, ObjectMeta};
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event};
use kube::{Client, ResourceExt};
use serde_json::{Value, json};

use super::write::{Revision, Verb, Write};
use crate::live::Resource;

/// A `spec` can be a megabyte, so only its hash is kept, unless the next plan reads it.
#[derive(Debug)]
struct Owned {
    metadata: ObjectMeta,
    hash: u64,
    spec: Option<String>,
}

/// By namespace and name.
type Known = BTreeMap<Arc<str>, BTreeMap<String, Owned>>;

pub(super) struct Reconciler {
    pub kind: &'static KindInfo,
    client: Client,
    resource: ApiResource,
    events: BoxStream<'static, watcher::Result<Event<DynamicObject>>>,
    /// None until they have been listed, as they never are without the kind's CRD.
    known: Option<Known>,
    listing: Known,
}

/// What the watch has brought.
#[derive(Debug)]
pub(super) enum WatchEvent {
    Listed,
    ChangedIn(Arc<str>),
    Failed(watcher::Error),
}

impl Reconciler {
    pub(super) fn watch(client: Client, owned: Resource) -> Self {
        let resource = owned.in_version(owned.kind.version.unwrap_or("v1"));
        let labels = format!("{}={}", MANAGED_BY.0, MANAGED_BY.1);
        let config = watcher::Config::default().labels(&labels).page_size(50);
        let events = watcher::watcher(Api::all_with(client.clone(), &resource), config);
        let events = events.default_backoff().boxed();
        Self { kind: owned.kind, client, resource, events, known: None, listing: Known::new() }
    }

    /// Nothing is lost when this is cancelled.
    pub(super) async fn next(&mut self) -> WatchEvent {
        while let Some(event) = self.events.next().await {
            match event {
                Ok(Event::Init) => self.listing.clear(),
                Ok(Event::InitApply(object)) => _ = insert(&mut self.listing, self.kind, object),
                Ok(Event::InitDone) => {
                    self.known = Some(std::mem::take(&mut self.listing));
                    return WatchEvent::Listed;
                }
                Ok(Event::Apply(object)) => {
                    return WatchEvent::ChangedIn(insert(
                        self.known.get_or_insert_default(),
                        self.kind,
                        object,
                    ));
                }
                Ok(Event::Delete(object)) => {
                    let namespace: Arc<str> = object.namespace().unwrap_or_default().into();
                    let known = self.known.get_or_insert_default();
                    known.entry(namespace.clone()).or_default().remove(&object.name_any());
                    known.retain(|_, objects| !objects.is_empty());
                    return WatchEvent::ChangedIn(namespace);
                }
                Err(error) => return WatchEvent::Failed(error),
            }
        }
        std::future::pending().await
    }

    /// The namespaces that have any.
    pub(super) fn namespaces(&self) -> impl Iterator<Item = &Arc<str>> {
        self.known.iter().flat_map(Known::keys)
    }

    /// The `spec`s in a namespace that the next plan reads, as JSON.
    pub(super) fn running(&self, namespace: &str) -> Vec<&str> {
        let objects = self.known.iter().filter_map(|known| known.get(namespace)).flatten();
        objects.filter_map(|(_, object)| object.spec.as_deref()).collect()
    }

    /// New objects come first, so that nothing is without one in between.
    pub(super) fn writes(&self, namespace: &str, wanted: Vec<Value>) -> Vec<Write> {
        let Some(known) = &self.known else { return Vec::new() };
        let mut unwanted: BTreeMap<_, _> = known.get(namespace).into_iter().flatten().collect();
        let write = |word: &str, name: &str, verb, owned: Option<&Owned>| Write {
            api: Some(Api::namespaced_with(self.client.clone(), namespace, &self.resource)),
            kind: self.kind.name.to_owned(),
            name: name.to_owned(),
            verb,
            basis: owned.map(|Owned { metadata, .. }| Revision {
                uid: metadata.uid.clone().unwrap_or_default(),
                resource_version: metadata.resource_version.clone().unwrap_or_default(),
            }),
            summary: format!("{word} {} {namespace}/{name}", self.kind.name),
            event: None,
        };
        let mut writes = Vec::new();
        for mut manifest in wanted {
            let name = manifest.pointer("/metadata/name").and_then(Value::as_str);
            let name = name.unwrap_or_default().to_owned();
            match unwanted.remove(&name) {
                None => writes.push(write("create", &name, Verb::Apply(manifest), None)),
                Some(owned) if owned.hash == hash(manifest.get("spec")) => {}
                // Applying would leave what others have added, such as a selector that selects nothing.
                Some(owned) => {
                    if let Some(metadata) = manifest.get_mut("metadata") {
                        *metadata = json!(owned.metadata);
                    }
                    writes.push(write("update", &name, Verb::Replace(manifest), Some(owned)));
                }
            }
        }
        unwanted.retain(|_, owned| owned.metadata.deletion_timestamp.is_none());
        writes.extend(
            unwanted.into_iter().map(|(name, it)| write("delete", name, Verb::Delete, Some(it))),
        );
        writes
    }
}

/// Returns the object's namespace.
fn insert(known: &mut Known, kind: &KindInfo, object: DynamicObject) -> Arc<str> {
    let (namespace, name): (Arc<str>, _) =
        (object.namespace().unwrap_or_default().into(), object.name_any());
    let metadata = ObjectMeta { managed_fields: None, ..object.metadata };
    let spec = object.data.get("spec");
    let kept = spec.filter(|spec| kind.plans_from(spec)).map(Value::to_string);
    let owned = Owned { metadata, hash: hash(spec), spec: kept };
    known.entry(namespace.clone()).or_default().insert(name, owned);
    namespace
}

/// The order of keys does not count.
fn hash(spec: Option<&Value>) -> u64 {
    let mut hasher = DefaultHasher::new();
    spec.hash(&mut hasher);
    hasher.finish()
}
