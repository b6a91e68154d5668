//! Which task is looked at next, and which of its writes are worth making.
//!
//! A task is planned anew each time that its turn comes, so adding one needlessly costs no write.
//! What the queue remembers keeps the same write from being made twice while the watch has yet to
//! show its result, and keeps one that fails from being hammered.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use exportgate_core::ObjectKey;
use tokio::time::Instant;

use super::lane::{FairLane, Lane};
use crate::live::Unconfirmed;

/// How long the watch may take to show a write before it is made again.
const WATCH_DELAY: Duration = Duration::from_secs(10);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_mins(1);
/// For a task whose rules were not confirmed, and for a write that another writer keeps undoing.
const LONGEST_WAIT: Duration = Duration::from_secs(10);
/// How often the same write is made again at once, before it is taken to be undone on purpose.
const FREE_REPEATS: u32 = 3;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Task {
    /// A Service and the ServiceExports of its name, by namespace and name.
    Service(Arc<str>, Arc<str>),
    /// The objects of an owned kind in a namespace.
    Owned(&'static str, Arc<str>),
    /// The status of a rule.
    Status(ObjectKey),
}

impl Task {
    /// Empty for the status of a guardrail or the ExportMesh.
    pub(super) fn namespace(&self) -> &str {
        match self {
            Self::Service(namespace, _) | Self::Owned(_, namespace) => namespace,
            Self::Status(key) => key.namespace().unwrap_or_default(),
        }
    }
}

/// Tells one write from another, and from the same write on another version of its object.
pub(super) type Fingerprint = u64;

/// What became of a task's writes.
#[derive(Debug, Default)]
pub(super) struct JobResult {
    /// Those that changed their object.
    pub made: Vec<Fingerprint>,
    /// Those that changed nothing, and so would change nothing the next time.
    pub idle: Vec<Fingerprint>,
    /// The one that failed, after which no other was tried.
    pub failed: Option<Fingerprint>,
    /// Why it failed, unless it only lost a race.
    pub error: Option<String>,
    /// Why those that widen were not tried.
    pub unconfirmed: Option<Unconfirmed>,
    /// The [intent](super::write::Write::intent) of the first that was made.
    pub intent: Option<Fingerprint>,
}

#[derive(Debug, Default)]
struct Memory {
    /// Each with the time after which it may be made again, if ever.
    done: Vec<(Fingerprint, Option<Instant>)>,
    failed: Option<(Fingerprint, Instant)>,
    failures: u32,
}

/// Something that has happened so many times in a row, and when it last did.
#[derive(Debug)]
struct Run<T> {
    what: T,
    count: u32,
    last: Instant,
}

impl<T> Run<T> {
    /// The end of the wait after it, which doubles once it has happened `free` times.
    fn end(&self, free: u32) -> Instant {
        let pause = |doublings| FIRST_RETRY.saturating_mul(2_u32.saturating_pow(doublings));
        self.last
            + self.count.checked_sub(free + 1).map(pause).unwrap_or_default().min(LONGEST_WAIT)
    }
}

/// It holds a task at most once in each lane and once for later, however often that is added.
#[derive(Debug, Default)]
pub(super) struct Queue {
    lanes: HashMap<Lane, FairLane>,
    later: BTreeSet<(Instant, Task)>,
    times: HashMap<Task, (Instant, Lane)>,
    running: HashMap<Task, Lane>,
    /// The tasks whose turn came while they ran, and the lanes that it came in.
    passed_over: HashSet<(Task, Lane)>,
    memories: HashMap<Task, Memory>,
    unconfirmed: HashMap<Task, Run<Unconfirmed>>,
    repeats: HashMap<Task, Run<Fingerprint>>,
    jitter: RandomState,
}

impl Queue {
    pub(super) fn add(&mut self, lane: Lane, task: Task) {
        self.lanes.entry(lane).or_default().push(task);
    }

    /// Of two times for one task, the earlier counts.
    pub(super) fn add_at(&mut self, time: Instant, lane: Lane, task: Task) {
        if let Some(&(planned, _)) = self.times.get(&task) {
            if planned <= time {
                return;
            }
            self.later.remove(&(planned, task.clone()));
        }
        self.times.insert(task.clone(), (time, lane));
        self.later.insert((time, task));
    }

    pub(super) fn len(&self) -> usize {
        self.later.len() + self.lanes.values().map(FairLane::len).sum::<usize>()
    }

    /// How many tasks of these lanes are writing.
    pub(super) fn running_in(&self, lanes: &[Lane]) -> usize {
        self.running.values().filter(|lane| lanes.contains(lane)).count()
    }

    /// Moves the tasks that are due into their lanes, and tells when the next will be.
    pub(super) fn next_time(&mut self, now: Instant) -> Option<Instant> {
        while self.later.first().is_some_and(|(time, _)| *time <= now) {
            let (_, task) = self.later.pop_first()?;
            let (_, lane) = self.times.remove(&task)?;
            self.add(lane, task);
        }
        self.later.first().map(|(time, _)| *time)
    }

    /// The next task of a lane. One that runs is passed over, and comes back when it ends.
    pub(super) fn pop(&mut self, lane: Lane) -> Option<Task> {
        loop {
            let task = self.lanes.get_mut(&lane)?.pop()?;
            if !self.running.contains_key(&task) {
                return Some(task);
            }
            self.passed_over.insert((task, lane));
        }
    }

    /// What the API server did not confirm at the task's last attempt, and when it is to try again.
    /// Until then the task only narrows.
    pub(super) fn unconfirmed(&self, task: &Task, now: Instant) -> Option<(Unconfirmed, Instant)> {
        let run = self.unconfirmed.get(task)?;
        (run.end(0) > now).then(|| (run.what.clone(), run.end(0)))
    }

    /// Whether another writer keeps undoing this very write, and if so, when to make it again.
    pub(super) fn undone(&self, task: &Task, intent: Fingerprint) -> Option<Instant> {
        let run = self.repeats.get(task).filter(|run| run.what == intent)?;
        (run.count > FREE_REPEATS).then(|| run.end(FREE_REPEATS))
    }

    /// Forgets what has not happened again for a while.
    pub(super) fn tidy(&mut self, now: Instant) {
        self.unconfirmed.retain(|_, run| run.last + LONGEST_RETRY > now);
        self.repeats.retain(|_, run| run.last + LONGEST_RETRY > now);
    }

    /// Of a task's planned writes, those to make now. If there are any, the task counts as running.
    pub(super) fn start<W>(
        &mut self,
        (task, lane): (&Task, Lane),
        mut writes: Vec<W>,
        fingerprint: impl Fn(&W) -> Fingerprint,
        now: Instant,
    ) -> Vec<W> {
        if writes.is_empty() {
            self.memories.remove(task);
            return writes;
        }
        let memory = self.memories.entry(task.clone()).or_default();
        memory.done.retain(|(done, until)| {
            until.is_none_or(|until| until > now) && writes.iter().any(|w| fingerprint(w) == *done)
        });
        writes.retain(|write| memory.done.iter().all(|(done, _)| *done != fingerprint(write)));
        let first = writes.first().map(&fingerprint);
        let retry = memory.failed.filter(|(failed, time)| Some(*failed) == first && *time > now);
        if first.is_some() && retry.is_none() {
            self.running.insert(task.clone(), lane);
            return writes;
        }
        let expiries = memory.done.iter().filter_map(|(_, until)| *until);
        if let Some(time) = expiries.chain(retry.map(|(_, time)| time)).min() {
            self.add_at(time, lane, task.clone());
        }
        Vec::new()
    }

    /// Whether the task's last attempt failed.
    pub(super) fn is_failing(&self, task: &Task) -> bool {
        self.memories.get(task).is_some_and(|memory| memory.failed.is_some())
    }

    pub(super) fn finish(&mut self, task: Task, result: &JobResult, now: Instant) {
        let lane = self.running.remove(&task).unwrap_or(Lane::Prompt);
        let earlier = self.unconfirmed.remove(&task);
        if let Some(mut what) = result.unconfirmed.clone() {
            // A task that fails again while it waits has tried with less, and now tries with nothing.
            what.is_of_cluster |= earlier.as_ref().is_some_and(|run| run.end(0) > now);
            let count = earlier.map_or(0, |run| run.count) + 1;
            self.unconfirmed.insert(task.clone(), Run { what, count, last: now });
        }
        if let Some(what) = result.intent {
            let earlier = self.repeats.get(&task).filter(|run| run.what == what);
            let count = earlier.map_or(0, |run| run.count) + 1;
            self.repeats.insert(task.clone(), Run { what, count, last: now });
        }
        let memory = self.memories.entry(task.clone()).or_default();
        memory.done.extend(result.made.iter().map(|made| (*made, Some(now + WATCH_DELAY))));
        memory.done.extend(result.idle.iter().map(|idle| (*idle, None)));
        // Tasks that fail together, as all do while a webhook is down, come back spread out.
        let spread = 100 - u32::from(self.jitter.hash_one(&task).to_le_bytes()[0] % 25);
        let pause = FIRST_RETRY.saturating_mul(2_u32.saturating_pow(memory.failures));
        let retry = now + pause.min(LONGEST_RETRY) * spread / 100;
        memory.failed = result.failed.map(|failed| (failed, retry));
        memory.failures = result.failed.map_or(0, |_| memory.failures.saturating_add(1));
        for (task, lane) in self.passed_over.extract_if(|it| it.0 == task).collect::<Vec<_>>() {
            self.add(lane, task);
        }
        self.add(lane, task);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn task(name: &str) -> Task {
        Task::Service("shop".into(), name.into())
    }

    fn start(queue: &mut Queue, writes: &[u64], now: Instant) -> Vec<u64> {
        queue.start((&task("cart"), Lane::Prompt), writes.to_vec(), |write| *write, now)
    }

    #[test]
    fn a_task_waits_once_however_often_it_is_added() {
        let (mut queue, now) = (Queue::default(), Instant::now());
        for delay in (1..=1000).rev().chain(1..=1000) {
            queue.add_at(now + Duration::from_secs(delay), Lane::Prompt, task("late"));
            queue.add(Lane::Bulk, task("often"));
        }
        assert_eq!(queue.len(), 2);
        assert_eq!(queue.next_time(now), Some(now + Duration::from_secs(1)));
        assert_eq!(queue.pop(Lane::Prompt), None);
        assert_eq!(queue.next_time(now + Duration::from_secs(1)), None);
        assert_eq!(queue.pop(Lane::Prompt), Some(task("late")));
    }

    #[test]
    fn a_task_that_is_added_while_it_runs_comes_back_afterwards() {
        let (mut queue, now) = (Queue::default(), Instant::now());
        assert_eq!(start(&mut queue, &[1], now), [1]);
        queue.add(Lane::Withdrawals, task("cart"));
        assert_eq!(queue.pop(Lane::Withdrawals), None);
        queue.finish(task("cart"), &JobResult::default(), now);
        assert_eq!(queue.pop(Lane::Withdrawals), Some(task("cart")));
    }

    #[test]
    fn a_write_that_keeps_being_undone_waits_longer_and_another_does_not() {
        let (mut queue, now) = (Queue::default(), Instant::now());
        let waits = [0; 12].map(|_| {
            queue.finish(task("cart"), &JobResult { intent: Some(1), ..JobResult::default() }, now);
            queue.undone(&task("cart"), 1).map(|time| (time - now).as_millis())
        });
        assert_eq!(waits[..6], [None, None, None, Some(250), Some(500), Some(1000)]);
        assert_eq!(waits[11], Some(LONGEST_WAIT.as_millis()));
        assert_eq!(queue.undone(&task("cart"), 2), None);
        queue.tidy(now + LONGEST_RETRY);
        assert_eq!(queue.undone(&task("cart"), 1), None);
    }

    #[test]
    fn a_write_is_not_repeated_while_the_watch_lags() {
        let (mut queue, now) = (Queue::default(), Instant::now());
        let result = JobResult { made: vec![1], idle: vec![2], ..JobResult::default() };
        queue.finish(task("cart"), &result, now);
        assert!(start(&mut queue, &[1, 2], now).is_empty());
        assert_eq!(queue.next_time(now), Some(now + WATCH_DELAY));
        assert_eq!(start(&mut queue, &[1, 2, 3], now), [3]);
        assert_eq!(start(&mut queue, &[1, 2], now + WATCH_DELAY), [1]);
    }

    #[test]
    fn a_write_that_was_seen_and_undone_is_made_again_at_once() {
        let (mut queue, now) = (Queue::default(), Instant::now());
        queue.finish(task("cart"), &JobResult { made: vec![1], ..JobResult::default() }, now);
        assert!(start(&mut queue, &[], now).is_empty());
        assert_eq!(start(&mut queue, &[1], now), [1]);
    }

    #[test]
    fn a_failing_write_backs_off_but_holds_up_no_new_one() {
        let (mut queue, mut now) = (Queue::default(), Instant::now());
        let mut pauses = Vec::new();
        for _ in 0..40 {
            assert_eq!(start(&mut queue, &[1], now), [1]);
            queue.finish(task("cart"), &JobResult { failed: Some(1), ..JobResult::default() }, now);
            assert!(start(&mut queue, &[1], now).is_empty());
            let retry = queue.next_time(now).unwrap();
            queue.next_time(retry);
            pauses.push(retry - std::mem::replace(&mut now, retry));
        }
        assert!(pauses[0] <= FIRST_RETRY && pauses[3] == pauses[0] * 8, "{pauses:?}");
        assert!((LONGEST_RETRY / 2..=LONGEST_RETRY).contains(&pauses[39]), "{pauses:?}");
        assert_eq!(start(&mut queue, &[2, 1], now - FIRST_RETRY), [2, 1]);
    }
}
