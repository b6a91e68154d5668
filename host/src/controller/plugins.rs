//! The managed WasmPlugins that the cluster has, and the writes that make them the wanted ones.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use exportgate_core::filter::Config;
use futures::StreamExt;
use futures::stream::BoxStream;
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind, ObjectMeta};
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event};
use kube::{Client, ResourceExt};
use serde::Deserialize;
use serde_json::{Value, json};

use super::write::{Revision, Verb, Write};

const KIND: &str = "WasmPlugin";

/// A configuration can be a megabyte, so only its hash is kept, but for the gateway's.
#[derive(Debug)]
struct Plugin {
    metadata: ObjectMeta,
    spec: u64,
    at_gateway: Option<Box<Config>>,
}

/// By namespace and name.
type Known = BTreeMap<Arc<str>, BTreeMap<String, Plugin>>;

pub(super) struct Plugins {
    client: Client,
    resource: ApiResource,
    events: BoxStream<'static, watcher::Result<Event<DynamicObject>>>,
    /// None until they have been listed, as they never are without Istio's CRD.
    known: Option<Known>,
    listing: Known,
}

/// What the watch has brought.
#[derive(Debug)]
pub(super) enum News {
    Listed,
    ChangedIn(Arc<str>),
    Failed(watcher::Error),
}

impl Plugins {
    pub(super) fn watch(client: Client) -> Self {
        let resource =
            ApiResource::from_gvk(&GroupVersionKind::gvk("extensions.istio.io", "v1alpha1", KIND));
        let config = watcher::Config::default()
            .labels("app.kubernetes.io/managed-by=exportgate")
            .page_size(50);
        let events = watcher::watcher(Api::all_with(client.clone(), &resource), config);
        Self {
            client,
            resource,
            events: events.default_backoff().boxed(),
            known: None,
            listing: Known::new(),
        }
    }

    /// Nothing is lost when this is cancelled.
    pub(super) async fn next(&mut self) -> News {
        while let Some(event) = self.events.next().await {
            match event {
                Ok(Event::Init) => self.listing.clear(),
                Ok(Event::InitApply(object)) => _ = insert(&mut self.listing, object),
                Ok(Event::InitDone) => {
                    self.known = Some(std::mem::take(&mut self.listing));
                    return News::Listed;
                }
                Ok(Event::Apply(object)) => {
                    return News::ChangedIn(insert(self.known.get_or_insert_default(), object));
                }
                Ok(Event::Delete(object)) => {
                    let namespace: Arc<str> = object.namespace().unwrap_or_default().into();
                    let known = self.known.get_or_insert_default();
                    known.entry(namespace.clone()).or_default().remove(&object.name_any());
                    known.retain(|_, plugins| !plugins.is_empty());
                    return News::ChangedIn(namespace);
                }
                Err(error) => return News::Failed(error),
            }
        }
        std::future::pending().await
    }

    /// The namespaces that have any.
    pub(super) fn namespaces(&self) -> impl Iterator<Item = &Arc<str>> {
        self.known.iter().flat_map(Known::keys)
    }

    /// The configuration of the east-west gateway, if it is in `namespace`.
    pub(super) fn at_gateway(&self, namespace: &str) -> Option<&Config> {
        self.known.as_ref()?.get(namespace)?.values().find_map(|it| it.at_gateway.as_deref())
    }

    /// New plugins come first, so that no Service is without one in between.
    pub(super) fn writes(&self, namespace: &str, wanted: Vec<Value>) -> Vec<Write> {
        let Some(known) = &self.known else { return Vec::new() };
        let mut unwanted: BTreeMap<_, _> = known.get(namespace).into_iter().flatten().collect();
        let write = |word: &str, name: &str, verb, plugin: Option<&Plugin>| Write {
            api: Some(Api::namespaced_with(self.client.clone(), namespace, &self.resource)),
            kind: KIND.to_owned(),
            name: name.to_owned(),
            verb,
            basis: plugin.map(|Plugin { metadata, .. }| Revision {
                uid: metadata.uid.clone().unwrap_or_default(),
                resource_version: metadata.resource_version.clone().unwrap_or_default(),
            }),
            summary: format!("{word} {KIND} {namespace}/{name}"),
            news: None,
        };
        let mut writes = Vec::new();
        for mut manifest in wanted {
            let name = manifest.pointer("/metadata/name").and_then(Value::as_str);
            let name = name.unwrap_or_default().to_owned();
            match unwanted.remove(&name) {
                None => writes.push(write("create", &name, Verb::Apply(manifest), None)),
                Some(plugin) if plugin.spec == hash(manifest.get("spec")) => {}
                // Applying would leave what others have added, such as a selector that selects nothing.
                Some(plugin) => {
                    if let Some(metadata) = manifest.get_mut("metadata") {
                        *metadata = json!(plugin.metadata);
                    }
                    writes.push(write("update", &name, Verb::Replace(manifest), Some(plugin)));
                }
            }
        }
        unwanted.retain(|_, plugin| plugin.metadata.deletion_timestamp.is_none());
        writes.extend(
            unwanted.into_iter().map(|(name, it)| write("delete", name, Verb::Delete, Some(it))),
        );
        writes
    }
}

/// Returns the object's namespace.
fn insert(known: &mut Known, object: DynamicObject) -> Arc<str> {
    let (namespace, name): (Arc<str>, _) =
        (object.namespace().unwrap_or_default().into(), object.name_any());
    let metadata = ObjectMeta { managed_fields: None, ..object.metadata };
    let config = object.data.pointer("/spec/pluginConfig").filter(|it| it["role"] == "passthrough");
    let at_gateway = config.and_then(|config| Box::deserialize(config).ok());
    let plugin = Plugin { metadata, spec: hash(object.data.get("spec")), at_gateway };
    known.entry(namespace.clone()).or_default().insert(name, plugin);
    namespace
}

/// The order of keys does not count.
fn hash(spec: Option<&Value>) -> u64 {
    let mut hasher = DefaultHasher::new();
    spec.hash(&mut hasher);
    hasher.finish()
}
