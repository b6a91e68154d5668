//! From the paths that a call could take to one verdict.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::path::Path;
use super::step::Step;
use super::{EndpointVerdict, Origin, Stage, Verdict};
use crate::base::{Name, joined};
use crate::policy::ReachReason;

/// A path that was judged.
pub(super) struct Attempt {
    endpoint: EndpointVerdict,
    steps: Vec<Step>,
    has_both_workloads: bool,
}

/// How a call fares, before it is put in words.
pub(super) struct Outcome {
    pub reason: ReachReason,
    pub steps: Vec<Step>,
    pub endpoints: Vec<EndpointVerdict>,
    /// The two ends, in words.
    pub from: String,
    pub to: String,
    /// Why there is no path, where there is none.
    pub dead_end: Option<String>,
    /// What must hold, beside what the steps ask for.
    pub conditions: Vec<String>,
    /// How an allowed call falls short of working for every caller and endpoint.
    pub reservations: Vec<String>,
    pub cluster: Option<Name>,
    /// Whether neither end is made up.
    pub has_both_workloads: bool,
}

fn reason_of(steps: &[Step]) -> ReachReason {
    steps.iter().find(|step| step.fails()).map_or(ReachReason::Allowed, |step| step.reason)
}

/// Greater for a call that gets further, and then for one that has less in its way.
fn progress(steps: &[Step]) -> impl Ord + use<> {
    let first = steps.iter().find(|step| step.fails()).map(|step| step.told.stage);
    let count =
        |is_counted: fn(&Step) -> bool| Reverse(steps.iter().filter(|it| is_counted(it)).count());
    (first, count(Step::fails), count(|step| !step.conditions.is_empty()))
}

impl Attempt {
    pub(super) fn new(path: &Path<'_>) -> Self {
        let mut steps = path.steps();
        if path.question.is_from_pod() {
            let is_istios = |stage| {
                !matches!(stage, Stage::Egress | Stage::Ingress) && stage > Stage::Consumers
            };
            steps.retain(|step| !(step.is_idle && is_istios(step.told.stage)));
        }
        let refusal = steps.iter().find(|step| step.fails()).map(|step| step.told.clone());
        let endpoint = EndpointVerdict {
            pod: path.server().filter(|it| !it.pod.is_made_up()).map(|it| it.pod.path()),
            family: path.family.to_string(),
            address: path.address(),
            port: path.port,
            allowed: refusal.is_none(),
            reason: reason_of(&steps),
            refusal,
        };
        let has_both_workloads = path.made_up_end().is_none();
        Self { endpoint, steps, has_both_workloads }
    }
}

impl Outcome {
    /// For a call that has no path. `steps` are those that it passes all the same, or fails before.
    pub(super) fn dead_end(reason: ReachReason, why: String, steps: Vec<Step>) -> Self {
        let (endpoints, from, to, conditions, reservations, cluster) = Default::default();
        let (reason, dead_end) = match reason_of(&steps) {
            ReachReason::Allowed => (reason, Some(why)),
            earlier => (earlier, None),
        };
        Self {
            reason,
            steps,
            endpoints,
            from,
            to,
            dead_end,
            conditions,
            reservations,
            cluster,
            has_both_workloads: false,
        }
    }

    /// The call goes through if any attempt does, and the one that gets furthest gives the steps.
    pub(super) fn of(from: String, to: String, attempts: Vec<Attempt>) -> Option<Self> {
        let best =
            attempts.iter().rev().max_by_key(|it| (it.endpoint.reason, progress(&it.steps)))?;
        let (reason, steps, reservations) =
            (best.endpoint.reason, best.steps.clone(), reservations(&attempts));
        let has_both_workloads = best.has_both_workloads;
        let endpoints = attempts.into_iter().map(|attempt| attempt.endpoint).collect();
        Some(Self {
            reason,
            steps,
            endpoints,
            from,
            to,
            dead_end: None,
            conditions: Vec::new(),
            reservations,
            cluster: None,
            has_both_workloads,
        })
    }

    /// The best outcome, where the question leaves open which case is meant. If that matters, it is
    /// a condition, which `condition` words from the cases that fare as well.
    pub(super) fn best_case<C: Copy>(
        cases: Vec<(C, Self)>,
        condition: impl FnOnce(Vec<C>) -> String,
    ) -> Option<Self> {
        let fares = |it: &Self| (it.is_allowed(), it.all_conditions().len());
        let results: Vec<_> = cases.iter().map(|(case, outcome)| (*case, fares(outcome))).collect();
        let (_, mut best) = cases.into_iter().rev().max_by_key(|(_, outcome)| outcome.rank())?;
        let good: Vec<_> =
            results.iter().filter(|it| it.1 == fares(&best)).map(|it| it.0).collect();
        best.conditions.extend((good.len() < results.len()).then(|| condition(good)));
        Some(best)
    }

    pub(super) fn is_allowed(&self) -> bool {
        self.reason == ReachReason::Allowed
    }

    pub(super) fn rank(&self) -> impl Ord + use<> {
        (self.reason, progress(&self.steps), Reverse(self.conditions.len()))
    }

    /// Whether anything but our own steps stands in the way.
    pub(super) fn is_stopped_by_others(&self) -> bool {
        self.dead_end.is_some()
            || self.steps.iter().any(|it| it.fails() && it.told.stage > Stage::Consumers)
    }

    pub(super) fn all_conditions(&self) -> Vec<String> {
        let mut seen = BTreeSet::new();
        let all = self.conditions.iter().chain(self.steps.iter().flat_map(|step| &step.conditions));
        all.filter(|condition| seen.insert(*condition)).cloned().collect()
    }

    pub(super) fn into_verdict(mut self, origin: &Origin) -> Verdict {
        let Self { from, to, .. } = &self;
        let mut verdict = match (self.steps.iter().find(|step| step.fails()), &self.dead_end) {
            (None, Some(why)) => Verdict::new(self.reason, why),
            (None, None) => {
                let conditions = self.all_conditions();
                let but = if self.reservations.is_empty() { "" } else { ", but " };
                let but = format!("{but}{}", joined(&self.reservations, ", and "));
                let message = if conditions.is_empty() {
                    format!("{from} may call {to}{but}")
                } else {
                    format!("nothing that is known stops {from} from calling {to}{but}")
                };
                let because =
                    self.steps.iter().flat_map(|step| step.told.because.clone()).collect();
                Verdict {
                    certain: conditions.is_empty(),
                    conditions,
                    because,
                    ..Verdict::new(self.reason, &message)
                }
            }
            (Some(Step { told, help, .. }), _) => {
                let message = match told.stage {
                    Stage::Export | Stage::Visibility | Stage::Consumers => told.message.clone(),
                    Stage::Egress | Stage::Ingress => {
                        format!("{from} may not call {to}: on {}, {}", told.stage, told.message)
                    }
                    _ => format!("{from} may not call {to}: {}", told.message),
                };
                let (certain, help, because) = (told.certain, help.clone(), told.because.clone());
                Verdict { certain, help, because, ..Verdict::new(self.reason, &message) }
            }
        };
        if matches!(origin, Origin::Namespace(_)) {
            self.endpoints.retain(|endpoint| endpoint.pod.is_some());
        }
        verdict.steps = self.steps.into_iter().map(|step| step.told).collect();
        Verdict { cluster: self.cluster, endpoints: self.endpoints, ..verdict }
    }
}

/// How an allowed call falls short of reaching every endpoint over every family.
fn reservations(attempts: &[Attempt]) -> Vec<String> {
    let all = || attempts.iter().map(|attempt| &attempt.endpoint);
    let open = || all().filter(|endpoint| endpoint.allowed);
    let pods: BTreeSet<_> = all().map(|endpoint| &endpoint.pod).collect();
    let open_pods: BTreeSet<_> = open().map(|endpoint| &endpoint.pod).collect();
    let open_families: BTreeSet<_> = open().map(|endpoint| &endpoint.family).collect();

    let mut but = Vec::new();
    if open_pods.len() < pods.len() {
        but.push(format!("only {} of its {} endpoints", open_pods.len(), pods.len()));
    }
    if all().any(|endpoint| !endpoint.allowed && open_pods.contains(&endpoint.pod)) {
        but.push(match open_families.first().filter(|_| open_families.len() == 1) {
            Some(family) => format!("only over {family}"),
            None => "not each over both IP families".to_owned(),
        });
    }
    but
}
