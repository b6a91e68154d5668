//! The leader's loop: from changes in the cluster to tasks, and from tasks to jobs.
//!
//! A change to a Service or a ServiceExport makes one task. Any change is also followed, a little
//! later, by a survey of the whole cluster, which finds every other task. A task is planned only
//! when its turn has come, so a long queue never acts on an old rule.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use exportgate_core::kinds::{KindInfo, Need};
use exportgate_core::{ObjectKey, Planner, Survey};
use futures::StreamExt;
use futures::future::{BoxFuture, select_all};
use futures::stream::FuturesUnordered;
use tokio::sync::broadcast::error::RecvError;
use tokio::time::{Instant, sleep_until};
use tracing::{debug, info, warn};

use super::job::Job;
use super::queue::{JobResult, Queue, Task};
use super::reconciler::{Reconciler, WatchEvent};
use super::status::Report;
use super::write::Write;
use super::{Controller, services};
use crate::live::{Resource, State};

/// How many tasks write at once.
const CONCURRENCY: usize = 16;
/// How long a change waits for those that were applied along with it, and come by other watches.
const SETTLE: Duration = Duration::from_millis(200);
/// The same for a change that only statuses and owned objects still have to follow.
const SETTLE_LONGER: Duration = Duration::from_secs(1);
/// Surveys take at most one part in so many of the time.
const SURVEY_SHARE: u32 = 10;
/// The longest that the loop plans before it looks at anything else.
const SLICE: Duration = Duration::from_millis(50);

pub(super) struct Worker {
    controller: Arc<Controller>,
    queue: Queue,
    jobs: FuturesUnordered<BoxFuture<'static, (Task, JobResult)>>,
    reconcilers: Vec<Reconciler>,
    reports: BTreeMap<ObjectKey, Report>,
    next_survey: Option<Instant>,
    earliest_survey: Instant,
    /// The namespaces whose owned objects the next survey is to look at. None stands for all.
    dirty: Option<BTreeSet<Arc<str>>>,
    /// What the log has been told of the cluster's state.
    warnings: BTreeSet<String>,
    /// That of the rules, when a change was last noticed.
    rules_version: u64,
    is_paused: bool,
}

impl Worker {
    pub(super) fn new(controller: Arc<Controller>) -> Self {
        let watch = |kind| Reconciler::watch(controller.client.clone(), kind);
        Self {
            reconcilers: Resource::needed_for(Need::Owned).map(watch).collect(),
            controller,
            queue: Queue::default(),
            jobs: FuturesUnordered::new(),
            reports: BTreeMap::new(),
            next_survey: Some(Instant::now()),
            earliest_survey: Instant::now(),
            dirty: None,
            warnings: BTreeSet::new(),
            rules_version: 0,
            is_paused: false,
        }
    }

    pub(super) async fn run(mut self) {
        let mut changes = self.controller.live.changes();
        loop {
            let wake = self.advance();
            let watches = self
                .reconcilers
                .iter_mut()
                .map(|it| Box::pin(async { (it.kind, it.next().await) }));
            let owned = async { select_all(watches).await.0 };
            tokio::select! {
                change = changes.recv() => match change {
                    Ok(key) => self.notice(&key),
                    Err(RecvError::Lagged(_)) => self.mark_all_dirty(),
                    Err(RecvError::Closed) => return,
                },
                Some((task, result)) = self.jobs.next() => {
                    self.queue.finish(task, &result, Instant::now());
                }
                (kind, event) = owned => self.notice_owned(kind, event),
                () = sleep_until(wake.unwrap_or_else(Instant::now)), if wake.is_some() => {}
            }
        }
    }

    fn notice(&mut self, key: &ObjectKey) {
        let (namespace, soon) = (key.namespace().unwrap_or_default(), Instant::now() + SETTLE);
        // A Service can be a rule too: one says which revision of Istio is the default.
        let rules_version = self.controller.live.state().cluster.rules_version();
        if std::mem::replace(&mut self.rules_version, rules_version) != rules_version {
            self.mark_all_dirty();
        }
        match key.kind().as_str() {
            "Service" | "ServiceExport" => {
                self.queue.add_at(soon, Task::Service(namespace.into(), key.name().into()));
                self.dirty.iter_mut().for_each(|dirty| dirty.extend([namespace.into()]));
                self.survey_in(SETTLE_LONGER);
            }
            // The status of a rule, which most likely we have just written.
            _ if self.is_reported(key) => self.queue.add(Task::Status(key.clone())),
            _ => self.mark_all_dirty(),
        }
    }

    /// Whether the last survey saw this very generation of a rule.
    fn is_reported(&self, key: &ObjectKey) -> bool {
        let state = self.controller.live.state();
        self.reports.get(key).zip(state.version(key)).is_some_and(|(it, now)| it.is_of(now))
    }

    fn notice_owned(&mut self, kind: &'static KindInfo, event: WatchEvent) {
        let name = kind.name;
        match event {
            WatchEvent::Listed => self.mark_all_dirty(),
            WatchEvent::ChangedIn(namespace) => self.queue.add(Task::Owned(name, namespace)),
            WatchEvent::Failed(error)
                if self.controller.live.state().cluster.owned(kind).is_some() =>
            {
                warn!(%error, "the ExportMesh asks for {name}s, but they cannot be watched");
            }
            WatchEvent::Failed(error) => debug!(%error, "{name}s cannot be watched"),
        }
    }

    fn mark_all_dirty(&mut self) {
        self.dirty = None;
        self.survey_in(SETTLE);
    }

    fn survey_in(&mut self, delay: Duration) {
        let time = self.earliest_survey.max(Instant::now() + delay);
        self.next_survey = Some(self.next_survey.map_or(time, |planned| planned.min(time)));
    }

    /// Does what is due, and tells when more will be.
    fn advance(&mut self) -> Option<Instant> {
        let (controller, now) = (self.controller.clone(), Instant::now());
        let state = controller.live.state();
        if self.pause_unless(state.is_current()) {
            return Some(now + SETTLE);
        }
        // A planner indexes the namespaces once for all its tasks, so these start in batches.
        if self.jobs.len() > CONCURRENCY / 2 && self.next_survey.is_none_or(|time| time > now) {
            return self.next_survey;
        }
        let mut planner = None;
        if self.next_survey.take_if(|time| *time <= now).is_some() {
            self.survey(&state, planner.insert(state.cluster.planner()));
            self.earliest_survey = now + now.elapsed() * SURVEY_SHARE;
        }
        while self.jobs.len() < CONCURRENCY {
            let Some(task) = self.queue.pop(now) else {
                return self.next_survey.into_iter().chain(self.queue.next_time()).min();
            };
            self.start(task, &state, planner.get_or_insert_with(|| state.cluster.planner()));
            if now.elapsed() > SLICE {
                return Some(now);
            }
        }
        self.next_survey
    }

    /// One watch that is behind the others could show a Service without the guardrail on it.
    fn pause_unless(&mut self, is_current: bool) -> bool {
        if self.is_paused == is_current {
            self.is_paused = !is_current;
            info!(
                "{}",
                if is_current { "going on" } else { "pausing until every watch has caught up" }
            );
        }
        self.is_paused
    }

    fn survey(&mut self, state: &State, planner: &Planner<'_>) {
        let survey = planner.survey();
        self.controller.metrics.observe(&survey);
        self.warn_of(&survey);
        for pending in survey.pending {
            let task = Task::Service(pending.namespace, pending.name);
            if pending.withdraws { self.queue.add(task) } else { self.queue.add_in_bulk(task) }
        }
        if !self.controller.is_dry_run {
            let reports = survey.statuses.into_iter();
            let reports = reports.filter_map(|(key, status)| {
                Some((key.clone(), Report::new(status, state.version(&key)?)))
            });
            self.reports = reports.collect();
            self.reports.keys().for_each(|key| self.queue.add(Task::Status(key.clone())));
        }
        planner.further_kinds().iter().for_each(|kind| self.controller.live.watch_also(kind));

        let dirty = self.dirty.replace(BTreeSet::new());
        let mut must_wait = false;
        for reconciler in &self.reconcilers {
            let existing = reconciler.namespaces().cloned();
            let wanted = state.cluster.owned(reconciler.kind);
            let mut namespaces: BTreeSet<_> = match (&wanted, &dirty) {
                (None, _) => existing.collect(),
                (_, None) => existing.chain(planner.namespaces().cloned()).collect(),
                (_, Some(dirty)) => dirty.clone(),
            };
            namespaces.extend(wanted.and_then(|it| it.mesh_namespace).map(Arc::from));
            must_wait |= lacks_input(state, reconciler.kind);
            for namespace in namespaces {
                self.queue.add(Task::Owned(reconciler.kind.name, namespace));
            }
        }
        if must_wait {
            self.mark_all_dirty();
        }
    }

    /// Tells of each thing once, for as long as it lasts.
    fn warn_of(&mut self, survey: &Survey) {
        let held = survey.held.iter().map(|part| format!("changing nothing in {part}"));
        let findings = survey.findings.iter().map(|finding| finding.message.clone());
        let all = held.chain(findings).chain(survey.notes.iter().cloned());
        let earlier = std::mem::replace(&mut self.warnings, all.collect());
        self.warnings.difference(&earlier).for_each(|warning| warn!("{warning}"));
    }

    fn start(&mut self, task: Task, state: &State, planner: &Planner<'_>) {
        let client = &self.controller.client;
        let (writes, service) = match &task {
            Task::Service(namespace, name) => (
                services::writes(client, state, &planner.changes(namespace, name)),
                services::reference(state, namespace, name),
            ),
            Task::Status(key) => {
                let write = self.reports.get(key).and_then(|it| it.write(client, state, key));
                (write.into_iter().collect(), None)
            }
            Task::Owned(kind, namespace) => {
                let of_kind = self.reconcilers.iter().filter(|it| it.kind.name == *kind);
                (
                    of_kind
                        .flat_map(|it| self.owned_writes(it, namespace, state, planner))
                        .collect(),
                    None,
                )
            }
        };
        let writes = self.queue.start(&task, writes, Write::fingerprint, Instant::now());
        if !writes.is_empty() {
            let job = Job { is_retry: self.queue.is_failing(&task), task, writes, service };
            self.jobs.push(Box::pin(job.run(self.controller.clone())));
        }
    }

    fn owned_writes(
        &self,
        reconciler: &Reconciler,
        namespace: &str,
        state: &State,
        planner: &Planner<'_>,
    ) -> Vec<Write> {
        let home = ObjectKey::new("", "Namespace", None, namespace);
        let is_leaving =
            home.and_then(|key| state.version(&key)).is_none_or(|it| it.is_terminating);
        let kind = reconciler.kind;
        if is_leaving || lacks_input(state, kind) {
            return Vec::new();
        }
        match planner.desired(kind, namespace, &reconciler.running(namespace)) {
            Ok(desired) => desired.map(|it| reconciler.writes(namespace, it)).unwrap_or_default(),
            Err(error) => {
                warn!(namespace, %error, help = error.help, "cannot make the {}s", kind.name);
                self.controller.metrics.count_write(kind.name, "update", "error");
                Vec::new()
            }
        }
    }
}

/// Without the Nodes, a `nodeSelector` would shut out those whom it is meant to let in.
fn lacks_input(state: &State, kind: &KindInfo) -> bool {
    state.cluster.owned(kind).is_some_and(|it| it.reads_nodes) && state.served("", "Node").is_none()
}
