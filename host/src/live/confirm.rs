//! Asks the API server whether the cache is current, before anything is widened.
//!
//! A watch that brings nothing may be quiet, or dead. A list tells which: it has every write that
//! ended before it began. Only metadata is listed, and only of what one plan rests on.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use exportgate_core::kinds::Need;
use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, StreamExt, stream};
use kube::ResourceExt;
use tokio::time::{sleep, timeout};
use tracing::warn;

use super::resource::OUR_GROUP;
use super::state::fingerprint;
use super::{Feed, Live, Resource, State, cause};

/// For all that one plan rests on.
const ANSWER_TIME: Duration = Duration::from_secs(5);
const LISTS_AT_ONCE: usize = 16;
/// A watch that has not brought a change after so long is taken to be dead.
const WATCH_DELAY: Duration = Duration::from_millis(1500);
/// How often the guardrails are confirmed even though nothing is to be widened.
const PROBE_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Query {
    resource: Resource,
    namespace: Option<String>,
    name: Option<String>,
}

/// By name.
type Fingerprints = BTreeMap<String, u64>;

/// One list, which begins when it is first awaited.
type Check = Shared<BoxFuture<'static, Result<(), Unconfirmed>>>;

/// What the API server has not confirmed.
#[derive(Clone, Debug, Default)]
pub(crate) struct Unconfirmed {
    /// Whether that includes a rule for the whole cluster.
    pub is_of_cluster: bool,
    pub namespaces: BTreeSet<Arc<str>>,
    /// Why there was no answer. Otherwise the answer differed from the cache.
    pub error: Option<String>,
}

/// The lists that must agree with the cache as it was when they were chosen.
#[derive(Default)]
pub(crate) struct Checks(Vec<Check>);

impl Checks {
    pub(crate) async fn all(self) -> Result<(), Unconfirmed> {
        let answers = stream::iter(self.0).buffer_unordered(LISTS_AT_ONCE).collect::<Vec<_>>();
        let Ok(answers) = timeout(ANSWER_TIME, answers).await else {
            let error =
                Some(format!("the API server did not answer within {} s", ANSWER_TIME.as_secs()));
            return Err(Unconfirmed { is_of_cluster: true, namespaces: BTreeSet::new(), error });
        };
        let failed = answers.into_iter().filter_map(Result::err).reduce(|a, b| Unconfirmed {
            is_of_cluster: a.is_of_cluster || b.is_of_cluster,
            namespaces: &a.namespaces | &b.namespaces,
            error: a.error.or(b.error),
        });
        failed.map_or(Ok(()), Err)
    }
}

/// Chooses the checks for plans that are made from one state, which then share their lists.
pub(crate) struct Confirmer<'s> {
    live: &'s Live,
    state: &'s State,
    chosen: BTreeMap<Query, Check>,
    checks: Checks,
}

impl<'s> Confirmer<'s> {
    pub(crate) fn new(live: &'s Live, state: &'s State) -> Self {
        Self { live, state, chosen: BTreeMap::new(), checks: Checks::default() }
    }

    /// The guardrails, and the ExportMesh, which has the labels that they select clusters by.
    pub(crate) fn guardrails(&mut self) -> &mut Self {
        self.add(None, "ExportGuardrail", None, None).add(None, "ExportMesh", None, None)
    }

    /// Every rule for the whole cluster.
    pub(crate) fn cluster(&mut self) -> &mut Self {
        let state = self.state;
        self.guardrails().add(
            None,
            "ServiceExportPolicy",
            Some(state.cluster.root_namespace()),
            None,
        );
        for resource in Resource::watched_for_mesh_config() {
            for (key, _) in state.objects(resource, None, None) {
                self.add(None, resource.kind.name, key.namespace(), Some(key.name()));
            }
        }
        self
    }

    /// A Namespace and its policies.
    pub(crate) fn namespace(&mut self, name: &str) -> &mut Self {
        self.add(Some(name), "Namespace", None, Some(name));
        self.add(Some(name), "ServiceExportPolicy", Some(name), None)
    }

    /// The labels of a namespace's Services, or of one.
    pub(crate) fn services(&mut self, namespace: &str, name: Option<&str>) -> &mut Self {
        self.add(Some(namespace), "Service", Some(namespace), name)
    }

    /// The checks that were added since this was last called.
    pub(crate) fn take(&mut self) -> Checks {
        std::mem::take(&mut self.checks)
    }

    fn add(
        &mut self,
        scope: Option<&str>,
        kind: &str,
        namespace: Option<&str>,
        name: Option<&str>,
    ) -> &mut Self {
        let Self { live, state, .. } = *self;
        let watched = Resource::needed_for(Need::Always).chain(Resource::watched_for_mesh_config());
        for resource in watched.filter(|resource| resource.is(kind)) {
            let Some(served) = state.served(resource.group, kind) else { continue };
            let query = Query {
                resource,
                namespace: namespace.map(Into::into),
                name: name.map(Into::into),
            };
            let check = self.chosen.entry(query.clone()).or_insert_with(|| {
                let feed = resource.feed(&live.0.client, served, namespace, name);
                let namespaces = scope.map(Arc::from).into_iter().collect();
                let failure =
                    Unconfirmed { is_of_cluster: scope.is_none(), namespaces, error: None };
                compare(live.clone(), feed, query.cached(state), query, failure).boxed().shared()
            });
            self.checks.0.push(check.clone());
        }
        self
    }
}

impl Query {
    fn cached(&self, state: &State) -> Fingerprints {
        let objects = state.objects(self.resource, self.namespace.as_deref(), self.name.as_deref());
        objects.map(|(key, fingerprint)| (key.name().to_owned(), fingerprint)).collect()
    }
}

async fn compare(
    live: Live,
    feed: Feed,
    cached: Fingerprints,
    query: Query,
    failure: Unconfirmed,
) -> Result<(), Unconfirmed> {
    let (resource, mut stored) = (query.resource, Fingerprints::new());
    let listed =
        feed.list_metadata(|it| stored.extend([(it.name_any(), fingerprint(resource, &it))]));
    if let Err(error) = listed.await {
        return Err(Unconfirmed {
            error: Some(format!("cannot list `{resource}`: {}", cause(&error))),
            ..failure
        });
    }
    // A rule that the cache lacks changes its plans. A Service that it lacks is not in them.
    stored.retain(|name, _| resource.group == OUR_GROUP || cached.contains_key(name));
    if stored == cached {
        return Ok(());
    }
    tokio::spawn(async move {
        sleep(WATCH_DELAY).await;
        let state = live.state();
        if query.cached(&state) == cached && !state.unwatched.contains(&resource) {
            live.0.silent.send(resource).unwrap_or_default();
        }
    });
    Err(failure)
}

/// Finds a dead watch of the guardrails within seconds, so that it holds up no withdrawal for longer.
pub(super) async fn probe(live: Live) {
    loop {
        sleep(PROBE_INTERVAL).await;
        let checks = Confirmer::new(&live, &live.state()).guardrails().take();
        let error = checks.all().await.err().and_then(|unconfirmed| unconfirmed.error);
        if live.state().is_unanswered != error.is_some() {
            if let Some(error) = &error {
                warn!(error, "cannot confirm that the guardrails are current");
            }
            live.update(|state| state.is_unanswered = error.is_some());
        }
    }
}
