//! From the routes that a call could take to one verdict.

use std::collections::BTreeSet;

use super::route::{End, Route};
use crate::analysis::reach::{CallStep, EndpointVerdict, Verdict};
use crate::base::{joined, quoted};
use crate::policy::ReachReason;
use crate::policy::network::PodRef;

/// A route that was judged.
pub(super) struct Attempt {
    endpoint: EndpointVerdict,
    steps: Vec<CallStep>,
}

impl Attempt {
    /// `steps` and `reason` are what the Service's access policy said, if the route leads through one.
    pub(super) fn new(route: &Route<'_>, mut steps: Vec<CallStep>, reason: ReachReason) -> Self {
        steps.extend(route.steps());
        let refusal = steps.iter().find(|step| !step.allowed).cloned();
        let endpoint = EndpointVerdict {
            pod: if let End::Pod(to) = route.to { Some(to.pod.path()) } else { None },
            family: route.family.to_string(),
            address: route.address(),
            port: route.port,
            allowed: refusal.is_none(),
            reason: if refusal.is_some() { reason.min(ReachReason::NetworkPolicy) } else { reason },
            refusal,
        };
        Self { endpoint, steps }
    }
}

/// The call goes through if any attempt does, and the one that gets furthest gives the steps.
pub(super) fn sum_up(from: PodRef<'_>, to: &str, attempts: Vec<Attempt>) -> Option<Verdict> {
    let progress = |it: &&Attempt| {
        (it.endpoint.reason, it.steps.iter().take_while(|step| step.allowed).count())
    };
    let Attempt { endpoint, steps } = attempts.iter().rev().max_by_key(progress)?;
    let from = quoted(&from.pod.path());
    let (message, because) = match &endpoint.refusal {
        None => (
            format!("{from} may call {to}{}", reservations(&attempts)),
            steps.iter().flat_map(|step| step.because.clone()).collect(),
        ),
        Some(step) if endpoint.reason == ReachReason::NetworkPolicy => (
            format!("{from} may not call {to}: on {}, {}", step.stage, step.message),
            step.because.clone(),
        ),
        Some(step) => (step.message.clone(), step.because.clone()),
    };
    let (reason, steps) = (endpoint.reason, steps.clone());
    let endpoints = attempts.into_iter().map(|attempt| attempt.endpoint).collect();
    Some(Verdict { because, steps, endpoints, ..Verdict::new(reason, &message) })
}

/// How an allowed call falls short of reaching every endpoint over every family.
fn reservations(attempts: &[Attempt]) -> String {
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
    if but.is_empty() { String::new() } else { format!(", but {}", joined(but, ", and ")) }
}
