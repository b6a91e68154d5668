//! What keeps each task from being done, for the statuses and the metrics to tell.

use std::collections::BTreeMap;

use exportgate_core::Failure;

use super::queue::Task;
use crate::live::State;

#[derive(Debug, Default)]
pub(super) struct Failures {
    /// As the task was last planned.
    of_plans: BTreeMap<Task, Vec<Failure>>,
    /// As its last job ended.
    of_writes: BTreeMap<Task, (&'static str, String)>,
}

impl Failures {
    /// Returns whether that is news.
    pub(super) fn set_of_plan(&mut self, task: &Task, failures: Vec<Failure>) -> bool {
        let is_news = self.of_plans.remove(task).unwrap_or_default() != failures;
        self.of_plans.extend((!failures.is_empty()).then(|| (task.clone(), failures)));
        is_news
    }

    /// Takes a reason and a cause, and returns whether that is news. The first cause of a run stays.
    pub(super) fn set_of_write(
        &mut self,
        task: &Task,
        failure: Option<(&'static str, String)>,
    ) -> bool {
        let earlier = self.of_writes.remove(task);
        let is_news = earlier.is_some() != failure.is_some();
        self.of_writes.extend(failure.map(|failure| (task.clone(), earlier.unwrap_or(failure))));
        is_news
    }

    /// The tasks that no timer brings back to see whether they still fail.
    pub(super) fn without_retry(&self) -> impl Iterator<Item = &Task> {
        self.of_plans.keys()
    }

    pub(super) fn all(&self, state: &State) -> Vec<Failure> {
        let of_writes = self.of_writes.iter().filter_map(|(task, (reason, cause))| {
            let (namespace, name, place) = match task {
                Task::Service(namespace, name) => {
                    (Some(&**namespace), Some(&**name), format!("Service `{namespace}/{name}`"))
                }
                Task::Owned(_, namespace) => {
                    let is_for_all = **namespace == *state.cluster.east_west_namespace();
                    (
                        (!is_for_all).then_some(&**namespace),
                        None,
                        format!("namespace `{namespace}`"),
                    )
                }
                Task::Status(_) => return None,
            };
            Some(Failure::new(namespace, name, reason, format!("{place}: {cause}")))
        });
        self.of_plans.values().flatten().cloned().chain(of_writes).collect()
    }
}
