//! Before the webhook lets a write widen anything, it makes sure that it has the current guardrails.
//!
//! To ask the API server for every review would cost more than the review. So one answer serves
//! all reviews for a moment, and while they keep coming, the next is asked for ahead of time.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use tokio::time::sleep;

use super::lock;
use super::metrics::Metrics;
use crate::live::{Confirmer, Live, Unconfirmed};

/// An answer counts for the reviews that arrive up to so long after it was asked for.
const FRESH: Duration = Duration::from_millis(200);
/// How long a review waits for the cache to catch up. A dead watch is replaced within that time.
const PATIENCE: Duration = Duration::from_secs(4);
/// Beyond this rate, a Namespace is fetched only while its watch is known to be behind.
const NAMESPACES_PER_SECOND: usize = 20;

type Answer = Shared<BoxFuture<'static, Result<(), Unconfirmed>>>;

#[derive(Default)]
pub(super) struct Freshness {
    /// The last two questions, the newer first, each with the time when it was asked.
    asked: Mutex<Vec<(Instant, Answer)>>,
    /// When each of the last second's Namespaces was fetched.
    fetched: Mutex<VecDeque<Instant>>,
}

impl Freshness {
    /// Whether to fetch a review's Namespace, whose labels guardrails select by, or trust the cache.
    pub(super) fn should_fetch_namespace(&self, live: &Live) -> bool {
        let mut fetched = lock(&self.fetched);
        while fetched.pop_front_if(|time| time.elapsed() > Duration::from_secs(1)).is_some() {}
        let has_room = fetched.len() < NAMESPACES_PER_SECOND;
        fetched.extend(has_room.then(Instant::now));
        has_room || live.state().is_behind("Namespace")
    }

    /// Whether a recent answer has confirmed the cache. It never waits.
    pub(super) fn is_confirmed(&self, live: &Live, metrics: &Arc<Metrics>) -> bool {
        let now = Instant::now();
        let asked = self.asked_since(now.checked_sub(FRESH / 2).unwrap_or(now), live, metrics);
        let answered = asked.iter().find_map(|(time, answer)| Some((time, answer.peek()?)));
        answered.is_some_and(|(time, answer)| answer.is_ok() && *time + FRESH > now)
    }

    /// Waits until the cache has the guardrails that the API server has, or else says why not.
    pub(super) async fn confirm(&self, live: &Live, metrics: &Arc<Metrics>) -> Result<(), String> {
        let start = Instant::now();
        let mut since = start.checked_sub(FRESH).unwrap_or(start);
        loop {
            let newest = self.asked_since(since, live, metrics).first().cloned();
            let Some((_, answer)) = newest else { continue };
            match answer.await {
                Ok(()) => return Ok(()),
                Err(Unconfirmed { error: Some(error), .. }) => return Err(error),
                Err(_) if start.elapsed() > PATIENCE => {
                    return Err("its watch is behind".to_owned());
                }
                Err(_) => since = Instant::now(),
            }
            sleep(FRESH / 4).await;
        }
    }

    /// Asks again, unless that was done since `time`.
    fn asked_since(
        &self,
        time: Instant,
        live: &Live,
        metrics: &Arc<Metrics>,
    ) -> MutexGuard<'_, Vec<(Instant, Answer)>> {
        let mut asked = lock(&self.asked);
        if asked.first().is_none_or(|(newest, _)| *newest < time) {
            let (checks, metrics) =
                (Confirmer::new(live, &live.state()).guardrails().take(), metrics.clone());
            let answer = checks.all().inspect(move |answer| {
                metrics.count_confirmation(match answer {
                    Ok(()) => "current",
                    Err(Unconfirmed { error: None, .. }) => "behind",
                    Err(_) => "failed",
                });
            });
            let answer = answer.boxed().shared();
            tokio::spawn(answer.clone());
            asked.insert(0, (Instant::now(), answer));
            asked.truncate(2);
        }
        asked
    }
}
