//! A step while a call is judged, and the ways in which several checks make one step.

use crate::analysis::reach::{CallStep, Stage};
use crate::base::{Related, joined, printable};
use crate::policy::ReachReason;

#[derive(Clone, Debug)]
pub(super) struct Step {
    pub told: CallStep,
    /// `Allowed` unless it fails.
    pub reason: ReachReason,
    /// What must hold for it to pass.
    pub conditions: Vec<String>,
    /// What to change, if it fails.
    pub help: Option<String>,
    /// Whether it passes because the input has no object for it.
    pub is_idle: bool,
    /// Whether it only tells what the caller's proxy is sent. A call may go on without that.
    pub is_about_routing: bool,
}

impl Step {
    pub(super) fn passed(stage: Stage, message: impl AsRef<str>) -> Self {
        let message = printable(message.as_ref()).into_owned();
        let (tier, policy, rule, because) = Default::default();
        Self {
            told: CallStep {
                stage,
                allowed: true,
                certain: true,
                message,
                tier,
                policy,
                rule,
                because,
            },
            reason: ReachReason::Allowed,
            conditions: Vec::new(),
            help: None,
            is_idle: false,
            is_about_routing: false,
        }
    }

    pub(super) fn idle(stage: Stage, message: impl AsRef<str>) -> Self {
        Self { is_idle: true, ..Self::passed(stage, message) }
    }

    pub(super) fn unknown(
        stage: Stage,
        message: impl AsRef<str>,
        condition: impl AsRef<str>,
    ) -> Self {
        Self::passed(stage, message).only_if(condition)
    }

    pub(super) fn failed(
        stage: Stage,
        reason: ReachReason,
        message: impl AsRef<str>,
        help: impl AsRef<str>,
    ) -> Self {
        let mut step = Self::passed(stage, message);
        step.told.allowed = false;
        Self { reason, help: Some(printable(help.as_ref()).into_owned()), ..step }
    }

    /// It passes on this condition, whether it passed or failed before.
    pub(super) fn only_if(mut self, condition: impl AsRef<str>) -> Self {
        (self.told.allowed, self.told.certain) = (true, false);
        self.conditions.push(printable(condition.as_ref()).into_owned());
        Self { reason: ReachReason::Allowed, help: None, is_idle: false, ..self }
    }

    pub(super) fn because(mut self, rules: impl IntoIterator<Item = Related>) -> Self {
        self.told.because.extend(rules);
        self
    }

    pub(super) fn about_routing(self) -> Self {
        Self { is_about_routing: true, ..self }
    }

    pub(super) fn fails(&self) -> bool {
        !self.told.allowed
    }

    /// The step for checks that must all pass: the first that fails, or else all that they say.
    pub(super) fn all(checks: impl IntoIterator<Item = Self>) -> Option<Self> {
        let mut checks: Vec<_> = checks.into_iter().collect();
        let is_unknown = |check: &Self| !check.conditions.is_empty();
        if let Some(position) = checks.iter().position(Self::fails) {
            return Some(checks.swap_remove(position));
        } else if checks.iter().any(is_unknown) {
            checks.retain(is_unknown);
        } else if checks.iter().all(|check| check.is_idle) {
            return checks.pop();
        }
        checks.into_iter().filter(|check| !check.is_idle).reduce(|mut all, next| {
            all.told.message = joined([&all.told.message, &next.told.message], "; ");
            all.conditions.extend(next.conditions);
            all.because(next.told.because)
        })
    }

    /// The step for cases of which one holds, and nobody knows which. Each comes with what it takes
    /// to be the one.
    pub(super) fn either(cases: impl IntoIterator<Item = (String, Self)>) -> Option<Self> {
        let cases: Vec<_> = cases.into_iter().collect();
        let (condition, best) =
            cases.iter().min_by_key(|(_, it)| (it.fails(), it.conditions.len()))?;
        let agrees =
            |other: &Self| (other.fails(), &other.conditions) == (best.fails(), &best.conditions);
        let Some((_, worse)) = cases.iter().find(|(_, other)| !agrees(other)) else {
            return Some(best.clone());
        };
        // The case that fares worse is the one that says what is at stake.
        let mut step = Self { conditions: best.conditions.clone(), ..worse.clone() };
        step.told.message = format!("unless {condition}: {}", worse.told.message);
        Some(step.only_if(condition))
    }
}
