//! Lists and watches one resource for ever.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::anyhow;
use exportgate_core::kinds::Need;
use exportgate_core::{LiveObject, ObjectKey};
use kube::api::ApiResource;
use tokio::task::block_in_place;
use tokio::time::sleep;
use tracing::{debug, info, warn};

use super::feed::{Event, SHORTEST_PAUSE, status_of, within};
use super::readiness::await_ready;
use super::resource::{OUR_GROUP, Resource};
use super::state::{ObjectVersion, Place, State};
use super::{Live, Stored, cause};

/// How often a missing CRD is looked for, and the longest wait after a failure.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// After so long without a failure, the next is taken for a new one.
const BACKOFF_RESET: Duration = Duration::from_secs(30);
/// To read a larger object takes long enough for other tasks to want the thread.
const LARGE_BYTES: usize = 64 << 10;
const DISCOVERY_TIME: Duration = Duration::from_secs(20);

/// The name of the MeshConfig's ConfigMap, unless Istio was installed with a revision.
const USUAL_MESH_CONFIG: &str = "istio";

pub(super) async fn everywhere(live: Live, resource: Resource) {
    Watch::new(live, resource, None).run().await;
}

/// For a resource that there is doing without, with `consequence`.
pub(super) async fn if_permitted(live: Live, resource: Resource, consequence: &'static str) {
    Watch { without_it: Some(consequence), ..Watch::new(live, resource, None) }.run().await;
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
        live.update(|state| (state.mesh_config_place, state.is_mesh_config_denied) = (None, false));
    }
}

/// The cache does not keep a policy that is over its namespace's budget, so when others have made
/// room for it, it is fetched again. A copy that is not the one the watch last showed is dropped.
pub(super) async fn policies_that_fit_again(live: Live) {
    loop {
        sleep(Duration::from_secs(1)).await;
        let keys = live.state().cluster.fitting_again();
        for key in keys {
            if let Err(error) = fetch_again(&live, &key).await {
                warn!(policy = %key, error = cause(&error), "cannot fetch a policy that there is room for");
                break;
            }
        }
    }
}

async fn fetch_again(live: &Live, key: &ObjectKey) -> anyhow::Result<()> {
    let resource = Resource::needed_for(Need::Always).find(|it| it.is(&key.kind()));
    let served = live.state().served(key.group(), &key.kind()).cloned();
    let Some((resource, served)) = resource.zip(served) else { return Ok(()) };
    let feed = resource.feed(&live.0.client, &served, key.namespace(), Some(key.name()));
    let Some(object) = feed.first().await? else { return Ok(()) };
    let fetched = object.metadata.resource_version.clone();
    let Some(read) = LiveObject::read_as(key, &object.into_json(&served)?) else { return Ok(()) };
    let mut state = live.state_mut();
    if state.version(key).map(|it| &it.resource_version) == fetched.as_ref()
        && state.cluster.insert(read)
    {
        live.announce(key.clone());
    }
    Ok(())
}

struct Watch {
    live: Live,
    resource: Resource,
    place: Option<Place>,
    /// The only name that is watched.
    name: Option<String>,
    /// While a list is under way: the objects that it has not shown yet.
    unseen: HashSet<ObjectKey>,
    /// What follows if it may not be watched. None where there is no doing without it.
    without_it: Option<&'static str>,
    /// Whether to take the API server's word that the resource is missing or forbidden.
    is_server_trusted: bool,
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
            without_it: resource.without_it(),
            is_server_trusted: false,
            pause: SHORTEST_PAUSE,
            failed_at: None,
        }
    }

    async fn run(mut self) {
        loop {
            match within(DISCOVERY_TIME, self.resource.discover(&self.live.0.client)).await {
                Ok(Some(served)) => {
                    let error = self.follow(&served).await;
                    self.recover_from(&error).await;
                }
                Ok(None) if !self.is_server_trusted => self.await_server().await,
                Ok(None) => {
                    self.count_as_missing();
                    sleep(LONGEST_PAUSE).await;
                }
                Err(error) => self.fail(&cause(&error)).await,
            }
        }
    }

    /// Ends when the watch fails, or is found to have missed a change.
    async fn follow(&mut self, served: &ApiResource) -> anyhow::Error {
        let (resource, namespace) = (self.resource, self.place.as_ref().map(|it| &*it.0));
        let feed = resource.feed(&self.live.0.client, served, namespace, self.name.as_deref());
        let mut silent = self.live.0.silent.subscribe();
        let is_silent = async { while silent.recv().await.is_ok_and(|other| other != resource) {} };
        tokio::select! {
            Err(error) = feed.follow(|event| self.handle(event, served)) => error,
            () = is_silent => anyhow!("the API server has a change that the watch does not bring"),
        }
    }

    fn handle(&mut self, event: Event, served: &ApiResource) {
        match event {
            Event::ListBegins => self.begin_list(),
            Event::ListEnds => self.end_list(Some(served.clone())),
            Event::Stored(object) => self.apply(object, served),
            Event::Deleted(object) => {
                self.key(&object).into_iter().for_each(|key| self.remove(key));
            }
            Event::Watching => {
                self.is_server_trusted = false;
                self.set_watched(true);
            }
        }
    }

    fn key(&self, Stored { metadata, .. }: &Stored) -> Option<ObjectKey> {
        let Resource { group, kind } = self.resource;
        ObjectKey::new(group, kind.name, metadata.namespace.as_deref(), metadata.name.as_deref()?)
    }

    fn apply(&mut self, object: Stored, served: &ApiResource) {
        let Some(key) = self.key(&object) else { return };
        self.unseen.remove(&key);
        let version = ObjectVersion::of(self.resource, &object);
        let json = object.into_json(served).unwrap_or_default();
        let read = || LiveObject::read_as(&key, &json);
        match if json.len() > LARGE_BYTES { block_in_place(read) } else { read() } {
            Some(read) => self.change(key, |state, _| state.insert(read, version)),
            None => self.remove(key),
        }
    }

    fn remove(&self, key: ObjectKey) {
        self.change(key, State::remove);
    }

    fn change(&self, key: ObjectKey, change: impl FnOnce(&mut State, &ObjectKey) -> bool) {
        let change = |state: &mut State| {
            *state.events.entry(self.resource).or_default() += 1;
            change(state, &key)
        };
        // The ExportMesh may name another MeshConfig, which is then still to be listed.
        let has_changed = if self.resource.is("ExportMesh") {
            self.live.update(change)
        } else {
            change(&mut self.live.state_mut())
        };
        if has_changed {
            self.live.announce(key);
        }
    }

    fn set_watched(&self, is_watched: bool) {
        let resource = self.resource;
        if self.live.state().unwatched.contains(&resource) == is_watched {
            self.live.update(|State { unwatched, .. }| {
                if is_watched { unwatched.remove(&resource) } else { unwatched.insert(resource) }
            });
        }
    }

    /// Takes the cluster to have no such objects. Returns whether that is a change.
    fn count_as_missing(&mut self) -> bool {
        let is_new = !matches!(self.live.state().listed.get(&self.resource), Some(None));
        if is_new {
            self.begin_list();
            self.end_list(None);
        }
        self.set_watched(true);
        is_new
    }

    /// What is known stays in force until the list is complete.
    fn begin_list(&mut self) {
        let state = self.live.state();
        self.unseen = state.objects(self.resource, None, None).map(|it| it.0.clone()).collect();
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
        self.live.update(|state| {
            state.listed.insert(resource, served);
            if self.place.is_some() {
                state.mesh_config_place.clone_from(&self.place);
            }
        });
    }

    async fn recover_from(&mut self, error: &anyhow::Error) {
        match (status_of(error).unwrap_or_default(), &self.place) {
            (410, _) => {
                debug!(resource = %self.resource, "the watch has expired");
                self.set_watched(false);
                sleep(SHORTEST_PAUSE).await;
            }
            (403, _) if !self.is_server_trusted => self.await_server().await,
            (403, _) if let Some(consequence) = self.without_it => {
                if self.count_as_missing() {
                    warn!(resource = %self.resource, "may not be watched, so {consequence}");
                }
                sleep(LONGEST_PAUSE).await;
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
                self.live.update(|state| state.is_mesh_config_denied = true);
                self.fail(&cause(error)).await;
            }
            (404, _) if self.resource.group == OUR_GROUP => {
                self.fail("its CRD is missing; run `exportgate crds | kubectl apply -f -`").await;
            }
            _ => self.fail(&cause(error)).await,
        }
    }

    /// A server that stays unready does not hold up the start, but it cannot take objects away.
    async fn await_server(&mut self) {
        self.set_watched(false);
        let was_served = matches!(self.live.state().listed.get(&self.resource), Some(Some(_)));
        match within(DISCOVERY_TIME, await_ready(&self.live.0.client)).await {
            Ok(false) if was_served => self.fail("the API server is not ready").await,
            Ok(_) => self.is_server_trusted = true,
            Err(error) => self.fail(&cause(&error)).await,
        }
    }

    async fn fail(&mut self, error: &str) {
        self.is_server_trusted = false;
        warn!(resource = %self.resource, error, "cannot watch");
        if self.failed_at.replace(Instant::now()).is_some_and(|at| at.elapsed() > BACKOFF_RESET) {
            self.pause = SHORTEST_PAUSE;
        }
        *self.live.state_mut().failures.entry(self.resource).or_default() += 1;
        self.set_watched(false);
        sleep(self.pause).await;
        self.pause = LONGEST_PAUSE.min(self.pause * 2);
    }
}
