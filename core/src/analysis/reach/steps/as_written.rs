//! Our own steps as the objects stand, and what a proxy does with a call that it has no route for.

use super::{import, prescribed};
use crate::analysis::reach::Stage;
use crate::analysis::reach::ends::Workload;
use crate::analysis::reach::path::{Called, Crossing, Path};
use crate::analysis::reach::step::Step;
use crate::base::Related;
use crate::model::{Match, ServiceType};
use crate::policy::istio::DataPlane;
use crate::policy::{ReachReason, Resolver};

/// Policy itself counts only where the filter enforces it.
pub(in crate::analysis::reach) fn steps(
    path: &Path<'_>,
    called: Called<'_>,
    waypoint: Option<&Workload<'_>>,
) -> Vec<Step> {
    let mut steps = vec![export(path, called), import::visibility_as_written(path, called)];
    if !passes_filter(path, called, waypoint) {
        steps.push(Step::idle(Stage::Consumers, "no filter enforces `consumers` on this path"));
        return steps;
    }
    for mut judged in prescribed::of_workload(path, called) {
        if judged.fails() {
            judged.told.message.push_str("; the filter enforces that");
        }
        match steps.iter_mut().find(|step| step.told.stage == judged.told.stage) {
            Some(written) if judged.fails() => *written = judged,
            Some(_) => {}
            None => steps.push(judged),
        }
    }
    steps
}

fn export(path: &Path<'_>, called: Called<'_>) -> Step {
    let (cluster, service) = (called.view.cluster, called.service());
    if prescribed::asked_cluster(path) == Some(&cluster.name) {
        return Step::passed(Stage::Export, format!("the call stays in `{}`", cluster.name));
    }
    let resolver = Resolver::new(cluster, service.header.namespace());
    let has_endpoints = Match::of(Some(service.r#type != ServiceType::ExternalName));
    let leaves = format!("{} leaves `{}`", called.name(), cluster.name);
    match resolver.profile().exports_as_written(&resolver, service).min(has_endpoints) {
        Match::Yes => Step::passed(Stage::Export, format!("as the objects stand, {leaves}")),
        Match::Unknown => {
            Step::unknown(Stage::Export, "the labels of its namespace are unknown", leaves)
        }
        Match::No => {
            let message = format!(
                "as the objects stand, nothing exports {} from `{}`",
                called.name(),
                cluster.name
            );
            let help = if called.resolution.reason.is_exported() {
                "run `exportgate controller`, or apply what `exportgate render` prints"
            } else {
                "have its owner request the export, if policy permits that"
            };
            Step::failed(Stage::Export, ReachReason::NotExported, message, help)
                .because([Related::new(service.header.place(), "the Service")])
        }
    }
}

/// The ExportMesh has `filter` where that is deployed. It runs in every Envoy, and in no ztunnel.
fn passes_filter(path: &Path<'_>, called: Called<'_>, waypoint: Option<&Workload<'_>>) -> bool {
    let filter = called.view.cluster.rules().spec().filter.as_ref();
    let is_export_gateway =
        called.view.istio.is_none() && matches!(path.crossing(), Crossing::Gateway(_));
    filter.is_some_and(|filter| !filter.audit)
        && (path.server_plane() == DataPlane::Sidecar || waypoint.is_some() || is_export_gateway)
}

/// Within a cluster, a proxy sends a call that it has no route for on as it is, unless it is under
/// `REGISTRY_ONLY`. Lets `steps` say so, and returns whether the caller's proxy routes the call.
pub(in crate::analysis::reach) fn pass_through(path: &Path<'_>, steps: &mut [Step]) -> Match {
    let istio = path.from.view.istio.as_ref();
    let Some(istio) = istio.filter(|_| path.question.as_is && path.is_local()) else {
        return Match::Yes;
    };
    let mut is_routed = Match::Yes;
    for step in
        steps.iter_mut().filter(|it| it.is_about_routing && (it.fails() || !it.told.certain))
    {
        let (stage, cause) = (step.told.stage, step.told.message.clone());
        let goes_on = if step.fails() { "goes on" } else { "may go on" };
        let passed = Step::passed(
            stage,
            format!("{cause}; the call {goes_on} as plain TCP, without identity"),
        );
        let passed = passed.because(step.told.because.clone());
        is_routed = is_routed.min(if step.fails() { Match::No } else { Match::Unknown });
        let under = |sidecar| {
            let rival = import::is_followed(sidecar);
            let Some(place) = istio.registry_only(sidecar) else { return (rival, passed.clone()) };
            (
                rival,
                step.clone().because([Related::new(
                    place,
                    "`REGISTRY_ONLY` refuses calls to unknown hosts",
                )]),
            )
        };
        let outcome = match path.caller_plane() {
            DataPlane::Sidecar => {
                Step::either(istio.sidecars_of(&path.from.pod).into_iter().map(under))
            }
            DataPlane::Ambient | DataPlane::Outside => Some(passed),
            DataPlane::Gateway => None,
        };
        if let Some(outcome) = outcome {
            *step = outcome;
        }
    }
    is_routed
}
