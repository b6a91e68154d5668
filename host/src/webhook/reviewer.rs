//! Takes one review to its response: gathers what it needs, asks an engine, and tells of the outcome.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use exportgate_core::api::Request;
use exportgate_core::{Admit, LiveCluster, ObjectKey, Review, ReviewResponse};
use futures::future::try_join_all;
use tokio::time::timeout;
use tracing::{debug, error, info};

use super::freshness::Freshness;
use super::lock;
use super::metrics::{Cause, Metrics};
use super::pool::{Busy, Pool, Rules};
use crate::engine::DeadlineExceeded;
use crate::live::{Clock, Live};

/// For the MeshConfig to arrive from a place that the ExportMesh has just named.
const SYNC_TIME: Duration = Duration::from_secs(1);

/// What writes are judged against.
pub(crate) enum Subject {
    /// Each instance loads the whole input, and answers for one of its clusters.
    Files { load: Box<Request>, cluster: Option<String>, is_dated: bool },
    /// Instances load the rules alone.
    Live(Live),
}

pub(crate) struct Reviewer {
    subject: Subject,
    pool: Arc<Pool>,
    clock: Clock,
    /// None until the state is complete.
    rules: Mutex<Option<Arc<Rules>>>,
    freshness: Freshness,
    is_retired: AtomicBool,
    controller_user: Option<String>,
    pub(super) audit: bool,
    pub(super) metrics: Arc<Metrics>,
}

/// Why a review got no verdict, as a label of the metrics and in words.
struct Failure(Cause, anyhow::Error);

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        match error {
            _ if error.is::<DeadlineExceeded>() => Self(Cause::Deadline, error),
            _ if error.is::<Busy>() => Self(Cause::Busy, error),
            _ => Self(Cause::Engine, error),
        }
    }
}

impl Reviewer {
    pub(crate) fn new(
        subject: Subject,
        pool: Arc<Pool>,
        clock: Clock,
        audit: bool,
        controller_user: Option<String>,
    ) -> Self {
        let (rules, freshness, is_retired) = Default::default();
        Self {
            subject,
            pool,
            clock,
            rules,
            freshness,
            is_retired,
            controller_user,
            audit,
            metrics: Metrics::new().into(),
        }
    }

    /// Ends when reviews can be judged.
    pub(super) async fn start(&self) -> Result<()> {
        let rules = match &self.subject {
            Subject::Files { load, .. } => Rules::new(0, load)?,
            Subject::Live(live) => {
                // A webhook that never gets ready would refuse the very write that fixs that.
                live.settled().await;
                let cluster = &live.state().cluster;
                cluster.check_declared()?;
                Rules::new(cluster.rules_version(), &cluster.rules())?
            }
        };
        self.pool.warm_up(rules.clone()).await?;
        *lock(&self.rules) = Some(rules);
        Ok(())
    }

    /// From now on it is not ready, though it goes on judging.
    pub(super) fn retire(&self) {
        self.is_retired.store(true, Ordering::Relaxed);
    }

    pub(super) fn why_unready(&self) -> Option<String> {
        if self.is_retired.load(Ordering::Relaxed) {
            return Some("stopping".into());
        }
        self.loaded_rules().err().map(|Failure(_, cause)| cause.to_string())
    }

    pub(super) fn report(&self) -> String {
        let failures = match &self.subject {
            Subject::Files { .. } => Vec::new(),
            Subject::Live(live) => live.state().failures().collect(),
        };
        self.metrics.report(self.why_unready().is_none(), failures)
    }

    /// To refuse the controller for want of a verdict would let a tenant who keeps the webhook busy
    /// hold up a withdrawal. So that is an error, with its cause, and no response.
    pub(super) async fn review(&self, review: Review) -> Result<ReviewResponse, String> {
        let (start, mut admit) = (Instant::now(), Admit::new(review));
        admit.audit = self.audit;
        let mut answer = match self.judge(&mut admit).await {
            Ok(answer) => answer,
            Err(Failure(label, cause)) => {
                let cause = format!("{cause:#}");
                error!(uid = admit.review.uid(), cause, "no verdict");
                self.metrics.count_failure(label);
                if self.controller_user.as_deref() == Some(admit.review.user()) {
                    return Err(cause);
                }
                admit.fail(&cause)
            }
        };
        answer.provisional = false;
        self.metrics.count_review(&admit.review, &answer.response, start.elapsed());
        log(&admit.review, &answer);
        Ok(answer)
    }

    async fn judge(&self, admit: &mut Admit) -> Result<ReviewResponse, Failure> {
        let rules = self.loaded_rules()?;
        let live = match &self.subject {
            Subject::Live(live) => live,
            Subject::Files { cluster, is_dated, .. } => {
                let needs_time = *is_dated || admit.review.kind() == "ExportGuardrail";
                admit.now = needs_time.then(|| self.clock.now());
                admit.cluster.clone_from(cluster);
                return Ok(self.pool.judge(&rules, admit).await?);
            }
        };
        if !live.state().is_synced() {
            timeout(SYNC_TIME, live.settled()).await.unwrap_or_default();
        }
        let prepare = |admit: &mut Admit| {
            let state = live.state();
            admit.now = Some(self.clock.now());
            let rules = self.refresh(&state.cluster)?;
            anyhow::Ok((state.is_synced(), admit.prepare(&state.cluster), rules))
        };
        let (mut is_synced, mut missing, mut rules) = prepare(admit)?;
        if admit.widens() && !self.freshness.is_confirmed(live, &self.metrics) {
            let confirmed = self.freshness.confirm(live, &self.metrics).await;
            (is_synced, missing, rules) = prepare(admit)?;
            if let Err(cause) = confirmed {
                admit.doubt(&format!(
                    "the webhook cannot confirm that it has the current guardrails: {cause}"
                ));
            }
        }
        if !is_synced {
            admit.doubt("the webhook cannot read the MeshConfig where the ExportMesh says it is");
        }
        self.look_up(live, &missing, admit).await?;
        let listed = try_join_all(admit.to_list().iter().map(|key| live.list(key))).await;
        for object in listed.map_err(|cause| Failure(Cause::Lookup, cause))?.into_iter().flatten() {
            admit.bring(object);
        }
        if admit.widens()
            && admit.review.kind() != "Namespace"
            && let Some(home) = ObjectKey::new("", "Namespace", None, admit.review.namespace())
            && !home.name().is_empty()
            && !missing.contains(&home)
            && self.freshness.should_fetch_namespace(live)
        {
            let found = live.fetch(&home).await.map_err(|cause| Failure(Cause::Lookup, cause))?;
            if let Some(namespace) = found {
                admit.bring(namespace);
            }
        }
        let answer = self.pool.judge(&rules, admit).await?;
        if answer.provisional && self.look_up(live, &admit.possible_exports(), admit).await? {
            return Ok(self.pool.judge(&rules, admit).await?);
        }
        Ok(answer)
    }

    fn loaded_rules(&self) -> Result<Arc<Rules>, Failure> {
        let rules = lock(&self.rules).clone();
        rules.ok_or_else(|| {
            let awaited = match &self.subject {
                Subject::Live(live) => live.state().awaited().join(", "),
                Subject::Files { .. } => String::new(),
            };
            let awaited = if awaited.is_empty() { "the engine" } else { &awaited };
            Failure(Cause::NotReady, anyhow!("the webhook is still waiting for {awaited}"))
        })
    }

    fn refresh(&self, cluster: &LiveCluster) -> Result<Arc<Rules>> {
        let mut rules = lock(&self.rules);
        match &*rules {
            Some(known) if known.version == cluster.rules_version() => Ok(known.clone()),
            _ => Ok(rules.insert(Rules::new(cluster.rules_version(), &cluster.rules())?).clone()),
        }
    }

    /// Returns whether the API server had any of them. The cache is left to the watches.
    async fn look_up(
        &self,
        live: &Live,
        keys: &[ObjectKey],
        admit: &mut Admit,
    ) -> Result<bool, Failure> {
        if keys.is_empty() {
            return Ok(false);
        }
        let all = try_join_all(keys.iter().map(|key| live.fetch(key))).await;
        let found: Vec<_> =
            all.map_err(|cause| Failure(Cause::Lookup, cause))?.into_iter().flatten().collect();
        let has_any = !found.is_empty();
        self.metrics.count_lookup(has_any);
        for object in found {
            admit.bring(object);
        }
        Ok(has_any)
    }
}

fn log(review: &Review, ReviewResponse { response, .. }: &ReviewResponse) {
    macro_rules! at_level {
        ($log:ident, $verdict:expr) => {
            $log!(
                uid = review.uid(),
                operation = %review.operation(),
                kind = review.kind(),
                namespace = review.namespace(),
                name = review.name(),
                user = review.user(),
                dry_run = review.is_dry_run(),
                verdict = $verdict,
                gain = response.gain(),
                cause = response.message().or(response.warnings.first().map(String::as_str)),
                "reviewed"
            )
        };
    }
    match response.verdict() {
        verdict @ "allowed" if response.gain().is_none() => at_level!(debug, verdict),
        verdict => at_level!(info, verdict),
    }
}
