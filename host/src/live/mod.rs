//! One cluster as its API server has it now: watches that keep the core's index up to date.
//!
//! The webhook and the controller both read this [`State`]. Each resource has a task of its own,
//! which lists, watches, and starts over whenever the API server tells it to.
//!
//! May use: nothing.

mod client;
mod resource;
mod snapshot;
mod state;
mod watch;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use anyhow::{Context, Result};
use exportgate_core::kinds::Need;
use exportgate_core::{LiveCluster, LiveObject, ObjectKey};
use kube::Client;
use kube::api::{Api, DynamicObject};
use tokio::sync::broadcast;

pub(crate) use client::{cause, connect, connect_to, read_kubeconfig};
pub(crate) use resource::{Resource, api};
pub(crate) use snapshot::{NetworkNeed, Snapshot};
pub(crate) use state::{ObjectVersion, State};

/// How many changes a listener may fall behind by.
const BACKLOG: usize = 4096;

/// A handle on the watches. They run for as long as the runtime does.
#[derive(Clone)]
pub(crate) struct Live(Arc<Shared>);

struct Shared {
    client: Client,
    state: RwLock<State>,
    changes: broadcast::Sender<ObjectKey>,
    /// Signalled whenever a list ends or the ExportMesh changes.
    progress: tokio::sync::watch::Sender<()>,
    further: Mutex<BTreeSet<Resource>>,
}

impl Live {
    /// Starts to fill `cluster`, which is empty.
    pub(crate) fn watch(client: Client, cluster: LiveCluster) -> Self {
        let live = Self(Arc::new(Shared {
            client,
            state: RwLock::new(State::new(cluster)),
            changes: broadcast::Sender::new(BACKLOG),
            progress: tokio::sync::watch::Sender::new(()),
            further: Mutex::default(),
        }));
        for resource in Resource::needed_for(Need::Always) {
            tokio::spawn(watch::everywhere(live.clone(), resource));
        }
        for resource in Resource::watched_for_mesh_config() {
            tokio::spawn(watch::mesh_config(live.clone(), resource));
        }
        live
    }

    /// Starts to watch a kind that only some rules read, unless it is watched already. Nothing
    /// waits for it: [`State::served`] tells when it has been listed.
    pub(crate) fn watch_also(&self, kind: &str) {
        let mut further = Resource::needed_for(Need::ByRules).filter(|resource| resource.is(kind));
        let mut started = self.0.further.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(resource) = further.find(|resource| started.insert(*resource)) {
            tokio::spawn(watch::everywhere(self.clone(), resource));
        }
    }

    /// The watches wait while this is held, so it must not be held across an `await`.
    pub(crate) fn state(&self) -> RwLockReadGuard<'_, State> {
        self.0.state.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn state_mut(&self) -> RwLockWriteGuard<'_, State> {
        self.0.state.write().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits until [`State::is_synced`].
    pub(crate) async fn synced(&self) {
        self.until(State::is_synced).await;
    }

    /// Waits until it is synced, or lacks only a MeshConfig that it may not read.
    pub(crate) async fn settled(&self) {
        self.until(State::is_settled).await;
    }

    async fn until(&self, holds: impl Fn(&State) -> bool) {
        let mut progress = self.0.progress.subscribe();
        while !holds(&self.state()) && progress.changed().await.is_ok() {}
    }

    /// The objects that come, go or change from now on. A listener that has lagged must take it
    /// that all of them did.
    pub(crate) fn changes(&self) -> broadcast::Receiver<ObjectKey> {
        self.0.changes.subscribe()
    }

    /// The API of a watched kind, in the version that is served. None while its CRD is missing.
    pub(crate) fn api(&self, key: &ObjectKey) -> Option<Api<DynamicObject>> {
        let (client, state) = (self.0.client.clone(), self.state());
        let served = state.served(key.group(), &key.kind())?;
        Some(api(client, served, key.namespace()))
    }

    /// Asks the API server for an object that the watch may not have brought yet.
    pub(crate) async fn fetch(&self, key: &ObjectKey) -> Result<Option<LiveObject>> {
        let Some(api) = self.api(key) else { return Ok(None) };
        let found = api.get_opt(key.name()).await.map_err(client::plainly);
        let found = found.with_context(|| format!("cannot get {key}"))?;
        found.as_ref().map_or(Ok(None), read)
    }
}

fn read(object: &DynamicObject) -> Result<Option<LiveObject>> {
    Ok(LiveObject::read(&serde_json::to_string(object)?)?)
}
