//! Lists and watches one resource for ever.

use std::collections::HashSet;
use std::pin::pin;
use std::time::{Duration, Instant};

use exportgate_core::ObjectKey;
use exportgate_core::kinds::Need;
use futures::StreamExt;
use kube::api::{ApiResource, DynamicObject};
use kube::runtime::watcher::{self, Event};
use tracing::{debug, info, warn};

use super::Live;
use super::resource::{OUR_GROUP, Resource};
use super::state::{ObjectVersion, Place, State};

/// How often a missing CRD is looked for, and the longest wait after a failure.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const SHORTEST_PAUSE: Duration = Duration::from_millis(200);
/// After so long without a failure, the next is taken for a new one.
const BACKOFF_RESET: Duration = Duration::from_secs(30);
/// How long a watch is given to bring what it has missed.
const CATCHING_UP: Duration = Duration::from_secs(2);

/// The name of the MeshConfig's ConfigMap, unless Istio was installed with a revision.
const USUAL_MESH_CONFIG: &str = "istio";

pub(super) async fn everywhere(live: Live, resource: Resource) {
    Watch::new(live, resource, None).run().await;
}

/// Only one namespace's ConfigMaps are watched, and the ExportMesh says which.
pub(super) async fn mesh_config(live: Live, resource: Resource) {
    let place = |state: &State| {
        let (namespace, name) = state.cluster.mesh_config_place();
        (namespace.to_owned(), name.map(str::to_owned))
    };
    live.until(|state| state.listed.keys().any(|it| it.is("ExportMesh"))).await;
    loop {
        let watched = place(&live.state());
        tokio::select! {
            () = Watch::new(live.clone(), resource, Some(watched.clone())).run() => {}
            () = live.until(|state| place(state) != watched) => {}
        }
        let mut state = live.state_mut();
        (state.mesh_config_place, state.is_mesh_config_denied) = (None, false);
    }
}

struct Watch {
    live: Live,
    resource: Resource,
    place: Option<Place>,
    /// The only name that is watched.
    name: Option<String>,
    /// While a list is under way: the objects that it has not shown yet.
    unseen: HashSet<ObjectKey>,
    pause: Duration,
    failed_at: Option<Instant>,
}

impl Watch {
    fn new(live: Live, resource: Resource, place: Option<Place>) -> Self {
        let name = place.as_ref().and_then(|(_, name)| name.clone());
        Self {
            live,
            resource,
            place,
            name,
            unseen: HashSet::new(),
            pause: SHORTEST_PAUSE,
            failed_at: None,
        }
    }

    async fn run(mut self) {
        loop {
            match self.resource.discover(&self.live.0.client).await {
                Ok(Some(served)) => self.follow(&served).await,
                Ok(None) => {
                    self.count_as_missing();
                    tokio::time::sleep(LONGEST_PAUSE).await;
                }
                Err(error) => self.fail(&error.to_string()).await,
            }
        }
    }

    /// Goes on through broken connections, and ends when the API server itself objects: then the
    /// watch has expired, or the version is no longer served.
    async fn follow(&mut self, served: &ApiResource) {
        let client = self.live.0.client.clone();
        let api =
            super::api(client, served, self.place.as_ref().map(|(namespace, _)| &**namespace));
        let field_selector = self.name.as_ref().map(|name| format!("metadata.name={name}"));
        let label_selector = self.resource.labels();
        let config =
            watcher::Config { field_selector, label_selector, ..watcher::Config::default() };
        let mut events = pin!(watcher::watcher(api, config));
        while let Some(event) = events.next().await {
            match event {
                Ok(event) => self.handle(event, served),
                Err(error) => match status_of(&error) {
                    Some(code) => return self.on_refusal(code, &error).await,
                    None => self.fail(&error.to_string()).await,
                },
            }
        }
    }

    fn handle(&mut self, event: Event<DynamicObject>, served: &ApiResource) {
        match event {
            Event::Init => self.begin_list(),
            Event::InitDone => self.end_list(Some(served.clone())),
            Event::InitApply(object) | Event::Apply(object) => self.apply(object, served),
            Event::Delete(object) => self.key(&object).into_iter().for_each(|key| self.remove(key)),
        }
    }

    fn key(&self, object: &DynamicObject) -> Option<ObjectKey> {
        let (Resource { group, kind }, metadata) = (self.resource, &object.metadata);
        ObjectKey::new(group, kind.name, metadata.namespace.as_deref(), metadata.name.as_deref()?)
    }

    fn apply(&mut self, mut object: DynamicObject, served: &ApiResource) {
        let Some(key) = self.key(&object) else { return };
        self.unseen.remove(&key);
        super::resource::complete_list_item(&mut object, served);
        match super::read(&object) {
            Ok(Some(read)) => {
                if self.live.state_mut().insert(read, ObjectVersion::of(&key, &object)) {
                    self.announce(key);
                }
            }
            Ok(None) => self.remove(key),
            Err(error) => warn!(object = %key, %error, "cannot read an object"),
        }
    }

    fn remove(&self, key: ObjectKey) {
        if self.live.state_mut().remove(&key) {
            self.announce(key);
        }
    }

    fn announce(&self, key: ObjectKey) {
        // It fails when nobody listens.
        self.live.0.changes.send(key).unwrap_or_default();
        if self.resource.is("ExportMesh") {
            self.live.0.progress.send_replace(());
        }
    }

    /// Takes the cluster to have no such objects. Returns whether that is a change.
    fn count_as_missing(&mut self) -> bool {
        let is_new = !matches!(self.live.state().listed.get(&self.resource), Some(None));
        if is_new {
            self.begin_list();
            self.end_list(None);
        }
        is_new
    }

    /// What is known stays in force until the list is complete.
    fn begin_list(&mut self) {
        self.unseen = self.live.state().keys_of(self.resource).cloned().collect();
    }

    fn end_list(&mut self, served: Option<ApiResource>) {
        for key in std::mem::take(&mut self.unseen) {
            self.remove(key);
        }
        let resource = self.resource;
        if let Some(ApiResource { version, .. }) = &served {
            info!(%resource, version, "listed");
        } else {
            debug!(%resource, "not installed");
        }
        let mut state = self.live.state_mut();
        state.listed.insert(resource, served);
        if self.place.is_some() {
            state.mesh_config_place.clone_from(&self.place);
        }
        drop(state);
        self.live.0.progress.send_replace(());
    }

    async fn on_refusal(&mut self, code: u16, error: &watcher::Error) {
        match (code, &self.place) {
            (410, _) => {
                debug!(resource = %self.resource, "the watch has expired");
                tokio::time::sleep(SHORTEST_PAUSE).await;
            }
            (403, _) if let Some(consequence) = self.resource.without_it() => {
                if self.count_as_missing() {
                    warn!(resource = %self.resource, "may not be watched, so {consequence}");
                }
                tokio::time::sleep(LONGEST_PAUSE).await;
            }
            (403, Some((namespace, _))) if self.name.is_none() => {
                warn!(
                    namespace,
                    "may not list ConfigMaps, so only `{USUAL_MESH_CONFIG}` can be the MeshConfig, and \
                     no revision of Istio is followed"
                );
                self.name = Some(USUAL_MESH_CONFIG.to_owned());
            }
            (403, Some(_)) => {
                self.live.state_mut().is_mesh_config_denied = true;
                self.live.0.progress.send_replace(());
                self.fail(&error.to_string()).await;
            }
            (404, _) if self.resource.group == OUR_GROUP => {
                self.fail("its CRD is missing; run `exportgate crds | kubectl apply -f -`").await;
            }
            _ => self.fail(&error.to_string()).await,
        }
    }

    async fn fail(&mut self, error: &str) {
        warn!(resource = %self.resource, error, "cannot watch");
        // A list that succeeds proves nothing, since the watch after it may fail every time.
        if self.failed_at.replace(Instant::now()).is_some_and(|at| at.elapsed() > BACKOFF_RESET) {
            self.pause = SHORTEST_PAUSE;
        }
        *self.live.state_mut().failures.entry(self.resource).or_default() += 1;
        if self.resource.kind.need != Need::ByRules {
            // A watch that resumes does not say so, but one that does not fails again by then.
            let retried = Some(Instant::now() + self.pause + CATCHING_UP);
            let mut state = self.live.state_mut();
            state.behind_until = state.behind_until.max(retried);
        }
        tokio::time::sleep(self.pause).await;
        self.pause = LONGEST_PAUSE.min(self.pause * 2);
    }
}

/// The HTTP status, if the API server answered at all.
fn status_of(error: &watcher::Error) -> Option<u16> {
    use watcher::Error::{InitialListFailed, WatchError, WatchFailed, WatchStartFailed};
    match error {
        InitialListFailed(kube::Error::Api(status))
        | WatchStartFailed(kube::Error::Api(status))
        | WatchFailed(kube::Error::Api(status))
        | WatchError(status) => Some(status.code),
        _ => None,
    }
}
