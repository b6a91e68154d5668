//! The lanes of the queue. In each, namespaces take turns, so that none can crowd the others out.

use std::collections::{HashMap, HashSet, VecDeque};

use super::queue::Task;

/// How many tasks a namespace starts in one turn. They share the lists that confirm its rules.
const TURN: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Lane {
    /// Exports to withdraw, and the east-west gateway's plugin.
    Withdrawals,
    /// Services that are only to be narrowed.
    Narrowing,
    /// What has just changed.
    Prompt,
    /// What a change of rules brings by the thousand.
    Bulk,
}

impl Lane {
    /// Each pair has writers of its own, so nothing that narrows waits for what widens.
    pub(super) const PAIRS: [[Self; 2]; 2] =
        [[Self::Withdrawals, Self::Narrowing], [Self::Prompt, Self::Bulk]];

    pub(super) fn may_widen(self) -> bool {
        matches!(self, Self::Prompt | Self::Bulk)
    }
}

/// No task is in it twice.
#[derive(Debug, Default)]
pub(super) struct FairLane {
    turns: VecDeque<String>,
    by_namespace: HashMap<String, VecDeque<Task>>,
    members: HashSet<Task>,
    taken_this_turn: usize,
}

impl FairLane {
    pub(super) fn len(&self) -> usize {
        self.members.len()
    }

    pub(super) fn push(&mut self, task: Task) {
        if self.members.insert(task.clone()) {
            let tasks = self.by_namespace.entry(task.namespace().to_owned()).or_default();
            self.turns.extend(tasks.is_empty().then(|| task.namespace().to_owned()));
            tasks.push_back(task);
        }
    }

    pub(super) fn pop(&mut self) -> Option<Task> {
        let tasks = self.by_namespace.get_mut(self.turns.front()?)?;
        let task = tasks.pop_front()?;
        self.taken_this_turn += 1;
        if tasks.is_empty() {
            self.by_namespace.remove(&self.turns.pop_front()?);
            self.taken_this_turn = 0;
        } else if self.taken_this_turn == TURN {
            self.turns.rotate_left(1);
            self.taken_this_turn = 0;
        }
        self.members.remove(&task);
        Some(task)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_namespace_with_many_tasks_lets_the_others_have_their_turn() {
        let mut lane = FairLane::default();
        (0..1000)
            .for_each(|number| lane.push(Task::Service("noisy".into(), number.to_string().into())));
        lane.push(Task::Service("shop".into(), "cart".into()));
        let order: Vec<_> = std::iter::from_fn(|| lane.pop()).collect();
        assert_eq!(order.iter().position(|task| task.namespace() == "shop"), Some(TURN));
        assert_eq!((order.len(), lane.len()), (1001, 0));
    }
}
