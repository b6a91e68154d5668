//! Which task is looked at next, and which of its writes are worth making.
//!
//! A task is planned anew each time that its turn comes, so adding one needlessly costs no write.
//! What the queue remembers keeps the same write from being made twice while the watch has yet to
//! show its result, and keeps one that fails from being hammered.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use exportgate_core::ObjectKey;
use tokio::time::Instant;

/// How long the watch may take to show a write before it is made again.
const WATCH_DELAY: Duration = Duration::from_secs(10);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_mins(1);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Task {
    /// A Service and the ServiceExports of its name, by namespace and name.
    Service(Arc<str>, Arc<str>),
    /// The objects of an owned kind in a namespace.
    Owned(&'static str, Arc<str>),
    /// The status of a rule.
    Status(ObjectKey),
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
}

#[derive(Debug, Default)]
struct Memory {
    /// Each with the time after which it may be made again, if ever.
    done: Vec<(Fingerprint, Option<Instant>)>,
    failed: Option<(Fingerprint, Instant)>,
    failures: u32,
}

/// First in, first out, and no task twice.
#[derive(Debug, Default)]
struct Lane {
    order: VecDeque<Task>,
    members: HashSet<Task>,
}

impl Lane {
    fn push(&mut self, task: Task) {
        if self.members.insert(task.clone()) {
            self.order.push_back(task);
        }
    }

    fn pop(&mut self) -> Option<Task> {
        self.order.pop_front().inspect(|task| _ = self.members.remove(task))
    }
}

#[derive(Debug, Default)]
pub(super) struct Queue {
    urgent: Lane,
    /// What a change of rules brings by the thousand, and no withdrawal should wait behind.
    bulk: Lane,
    later: BTreeSet<(Instant, Task)>,
    running: HashSet<Task>,
    memories: HashMap<Task, Memory>,
    jitter: RandomState,
}

impl Queue {
    pub(super) fn add(&mut self, task: Task) {
        self.urgent.push(task);
    }

    pub(super) fn add_in_bulk(&mut self, task: Task) {
        self.bulk.push(task);
    }

    pub(super) fn add_at(&mut self, time: Instant, task: Task) {
        self.later.insert((time, task));
    }

    /// When the next task is due that is not due yet.
    pub(super) fn next_time(&self) -> Option<Instant> {
        self.later.first().map(|(time, _)| *time)
    }

    /// The next task that is due. One that runs is passed over, since it comes back when it ends.
    pub(super) fn pop(&mut self, now: Instant) -> Option<Task> {
        while self.next_time().is_some_and(|time| time <= now) {
            self.later.pop_first().into_iter().for_each(|(_, task)| self.urgent.push(task));
        }
        std::iter::from_fn(|| self.urgent.pop().or_else(|| self.bulk.pop()))
            .find(|task| !self.running.contains(task))
    }

    /// Of a task's planned writes, those to make now. If there are any, the task counts as running.
    pub(super) fn start<W>(
        &mut self,
        task: &Task,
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
            self.running.insert(task.clone());
            return writes;
        }
        let expiries = memory.done.iter().filter_map(|(_, until)| *until);
        if let Some(time) = expiries.chain(retry.map(|(_, time)| time)).min() {
            self.add_at(time, task.clone());
        }
        Vec::new()
    }

    /// Whether the task's last attempt failed.
    pub(super) fn is_failing(&self, task: &Task) -> bool {
        self.memories.get(task).is_some_and(|memory| memory.failed.is_some())
    }

    pub(super) fn finish(&mut self, task: Task, result: &JobResult, now: Instant) {
        self.running.remove(&task);
        let memory = self.memories.entry(task.clone()).or_default();
        memory.done.extend(result.made.iter().map(|made| (*made, Some(now + WATCH_DELAY))));
        memory.done.extend(result.idle.iter().map(|idle| (*idle, None)));
        // Tasks that fail together, as all do while a webhook is down, come back spread out.
        let spread = 100 - u32::from(self.jitter.hash_one(&task).to_le_bytes()[0] % 25);
        let pause = FIRST_RETRY.saturating_mul(2_u32.saturating_pow(memory.failures));
        let retry = now + pause.min(LONGEST_RETRY) * spread / 100;
        memory.failed = result.failed.map(|failed| (failed, retry));
        memory.failures = result.failed.map_or(0, |_| memory.failures.saturating_add(1));
        self.add(task);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn task(name: &str) -> Task {
        Task::Service("shop".into(), name.into())
    }

    fn start(queue: &mut Queue, writes: &[u64], now: Instant) -> Vec<u64> {
        queue.start(&task("cart"), writes.to_vec(), |write| *write, now)
    }

    #[test]
    fn urgent_tasks_go_first_and_none_goes_twice() {
        let (mut queue, now) = (Queue::default(), Instant::now());
        ["a", "b", "a"].map(task).into_iter().for_each(|each| queue.add_in_bulk(each));
        queue.add_at(now + WATCH_DELAY, task("late"));
        queue.add_at(now, task("due"));
        queue.add(task("urgent"));
        let order: Vec<_> = std::iter::from_fn(|| queue.pop(now)).collect();
        assert_eq!(order, ["urgent", "due", "a", "b"].map(task));
        assert_eq!(queue.next_time(), Some(now + WATCH_DELAY));
    }

    #[test]
    fn a_task_that_is_added_while_it_runs_comes_back_afterwards() {
        let (mut queue, now) = (Queue::default(), Instant::now());
        assert_eq!(start(&mut queue, &[1], now), [1]);
        queue.add(task("cart"));
        assert_eq!(queue.pop(now), None);
        queue.finish(task("cart"), &JobResult::default(), now);
        assert_eq!(queue.pop(now), Some(task("cart")));
    }

    #[test]
    fn a_write_is_not_repeated_while_the_watch_lags() {
        let (mut queue, now) = (Queue::default(), Instant::now());
        let result = JobResult { made: vec![1], idle: vec![2], failed: None };
        queue.finish(task("cart"), &result, now);
        assert!(start(&mut queue, &[1, 2], now).is_empty());
        assert_eq!(queue.next_time(), Some(now + WATCH_DELAY));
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
            let (retry, _) = queue.later.pop_first().unwrap();
            pauses.push(retry - std::mem::replace(&mut now, retry));
        }
        assert!(pauses[0] <= FIRST_RETRY && pauses[3] == pauses[0] * 8, "{pauses:?}");
        assert!((LONGEST_RETRY / 2..=LONGEST_RETRY).contains(&pauses[39]), "{pauses:?}");
        assert_eq!(start(&mut queue, &[2, 1], now - FIRST_RETRY), [2, 1]);
    }
}
