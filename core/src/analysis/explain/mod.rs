//! `explain`: every source of every field of one decision.

mod cuts;
mod publishing;
mod routes;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::analysis::check::{Importers, ObjectChecks, forbidden_routes};
use crate::analysis::decide::{ClusterSettings, Decision, Origin, cluster_settings};
use crate::analysis::exception::GuardrailException;
use crate::base::{Error, Finding, Place, Related, ServiceName, joined, printable};
use crate::index::{Cluster, Directory, Fleet};
use crate::model::{EXPORT_TO, Field, Kind};
use crate::policy::{Candidate, Chain, Inbound, Request, Resolution, Resolver, Setter};
use cuts::cuts;
use publishing::publishing_chain;
use routes::routes_chain;

/// How one Service's decision in one cluster came about.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[non_exhaustive]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Explanation {
    /// The decision itself.
    #[serde(flatten)]
    pub decision: Decision,
    /// Why the Service is exported or not, in words.
    pub summary: String,
    /// Where the Service is defined.
    pub source: Place,
    /// The settings of its cluster.
    pub settings: ClusterSettings,
    /// `export`, `exportTo` and `consumers`, in that order; then `publishing`, unless it is a plain
    /// ClusterIP Service and no guardrail limits that; then `routes`, if there are any, or a limit on them.
    pub fields: Vec<FieldChain>,
    /// What else affects the decision: the request, and rules that unknown labels settled.
    pub notes: Vec<Related>,
    /// The findings on the Service, on its ServiceExports and on the routes that lead to it.
    pub findings: Vec<Finding>,
}

/// One field's way from its default to its result.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[non_exhaustive]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct FieldChain {
    /// Which field this is.
    pub field: Field,
    /// Every source that sets it, from the default to the most specific, which wins.
    pub steps: Vec<Step>,
    /// The limits on it of every guardrail that selects the Service.
    pub cuts: Vec<Cut>,
    /// What is left, in words.
    pub result: String,
}

/// A value that one source gives a field.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[non_exhaustive]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Step {
    /// The level and the object.
    #[serde(flatten)]
    pub origin: Origin,
    /// The value in words: one line, or one for each consumer.
    pub value: Vec<String>,
    /// What sets it, in words.
    pub by: String,
    /// Where it is written. A default is not.
    #[serde(flatten)]
    pub place: Option<Place>,
    /// Whether it overrides all others.
    pub won: bool,
    /// For a policy that lost to another of its level, or for a load balancer's scope: why.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

/// One guardrail's limit on a field.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[non_exhaustive]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Cut {
    /// The guardrail's name.
    pub guardrail: Arc<str>,
    /// The limit in words: one line, or one for each consumer.
    pub limit: Vec<String>,
    /// What the limit does here.
    pub effect: Effect,
    /// What it takes away, or would, in words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub removes: Option<String>,
    /// The guardrail's `message`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// Where the limit is written.
    #[serde(flatten)]
    pub place: Place,
    /// The exception that lifts this limit, or that sets it in place of the guardrail's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exception: Option<GuardrailException>,
}

/// What a guardrail's limit does to one Service.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[non_exhaustive]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum Effect {
    /// It narrows the inherited value.
    Narrows,
    /// It would, if the guardrail did not only warn.
    WouldNarrow,
    /// Nothing: the inherited value is within it.
    Within,
    /// Nothing: the guardrail has an exception for the Service.
    Excepted,
    /// It forbids what the Service does, which no guardrail can narrow.
    Forbids,
    /// It would, if the guardrail did not only warn.
    WouldForbid,
}

pub(crate) fn explain(fleet: &Fleet, service: &ServiceName) -> Result<Vec<Explanation>, Error> {
    let clusters = fleet.valid_clusters(service.cluster.as_deref())?;
    let copies = clusters.iter().filter_map(|each| {
        let importers = Importers::of(each.rules(), &fleet.clusters);
        explain_copy(each, &service.namespace, &service.name, &importers)
    });
    let explanations: Vec<_> = copies.collect();
    if explanations.is_empty() { Err(fleet.no_such_service(service)) } else { Ok(explanations) }
}

fn explain_copy(
    cluster: &Cluster,
    namespace: &str,
    name: &str,
    importers: &Importers<'_>,
) -> Option<Explanation> {
    let (resolver, directory) = (Resolver::new(cluster, namespace), Directory::new(cluster));
    let resolution = resolver.resolve(resolver.objects.services.get(name)?);
    let decision = Decision::new(cluster, &resolution, &directory);

    let callers = remaining_callers(&resolution);
    let mut fields = vec![
        chain(Field::Export, &resolution.export, |mode| vec![mode.to_string()], &decision.export),
        chain(
            Field::ExportTo,
            &resolution.export_to,
            |visible_to| vec![visible_to.to_string()],
            &joined(decision.export_to.iter(), ", "),
        ),
        chain(Field::Consumers, &resolution.consumers, |callers| callers.describe(), &callers),
    ];
    for chain in &mut fields {
        chain.cuts = cuts(&resolution, chain.field, |guardrail| {
            let mut limits = resolution.limits(guardrail, &directory);
            limits.find(|limit| limit.field == chain.field)?.loss.map(|loss| loss.to_string())
        });
    }
    fields.extend(publishing_chain(&resolution, resolver.rules));
    let mut legs = Inbound(cluster).legs_touching(&resolution.service.header.id);
    legs.retain(|leg| leg.service == resolution.service.header.id);
    fields.extend(routes_chain(&resolution, &legs));

    let checks = ObjectChecks::new(&resolver, &directory, importers);
    let mut findings = checks.service_and_exports(&resolution);
    findings.extend(forbidden_routes(cluster, &legs));
    Some(Explanation {
        decision,
        summary: resolution.why_exported_or_not(),
        source: resolution.service.header.place(),
        settings: cluster_settings(cluster),
        fields,
        notes: notes(&resolver, &resolution),
        findings: findings.into_iter().map(|finding| finding.in_cluster(&cluster.name)).collect(),
    })
}

fn chain<T>(
    field: Field,
    chain: &Chain<'_, T>,
    in_words: impl Fn(&T) -> Vec<String>,
    result: &dyn ToString,
) -> FieldChain {
    let winner = chain.winner();
    let steps = chain.candidates().rev().map(|candidate| Step {
        origin: candidate.into(),
        value: in_words(&candidate.value),
        by: printable(&candidate.setter.describe()).into_owned(),
        place: candidate.place(),
        won: std::ptr::eq(candidate, winner),
        note: why_it_lost(candidate, winner),
    });
    FieldChain { field, steps: steps.collect(), cuts: Vec::new(), result: result.to_string() }
}

fn remaining_callers(resolution: &Resolution<'_>) -> String {
    let access_policy = resolution.access_policy();
    let restricting = access_policy.consumer_lists().filter(|consumers| !consumers.is_everyone());
    match restricting
        .map(|consumers| consumers.describe().join(" or "))
        .collect::<Vec<_>>()
        .as_slice()
    {
        [] => "anyone who sees it".to_owned(),
        [only] => only.clone(),
        several => format!("({})", several.join(") and (")),
    }
}

fn why_it_lost<T>(loser: &Candidate<'_, T>, winner: &Candidate<'_, T>) -> Option<String> {
    let (Setter::Policy(lost), Setter::Policy(won)) = (loser.setter, winner.setter) else {
        return None;
    };
    if loser.level != winner.level || lost.header.id == won.header.id {
        return None;
    }
    let selectors = ["serviceSelector", "namespaceSelector", "clusterSelector"];
    let mut lacking = lost.rank().0.into_iter().zip(won.rank().0).zip(selectors);
    Some(match lacking.find(|((lost, won), _)| lost != won) {
        Some((_, selector)) => format!("loses to a policy with a `{selector}`"),
        None if lost.priority == won.priority => "loses only by its name".to_owned(),
        None => format!("priority {} loses to {}", lost.priority, won.priority),
    })
}

fn notes<'a>(resolver: &Resolver<'a>, resolution: &Resolution<'a>) -> Vec<Related> {
    let (service, profile) = (resolution.service, resolver.rules.profile);
    let request = resolution.request.map(|request| {
        let message = match request {
            Request::Export(_) => "a ServiceExport requests it".to_owned(),
            Request::GlobalScope(_) => format!("it is in {profile}'s global scope"),
            Request::Marker(..) => format!("{} requests it", request.in_words()),
        };
        Related::new(request.place(), message)
    });
    let others = resolver.all_requests(service).into_iter().filter(|it| !resolver.is_own(*it));
    let others = others.map(|request| {
        let message = format!(
            "{} asks for an export too, which changes no decision under the profile {profile}",
            request.in_words()
        );
        Related::new(request.place(), message)
    });
    let managed = service.managed_export_to.iter().map(|annotation| {
        let message = format!("exportgate wrote its annotation `{EXPORT_TO}`, so that is ignored");
        Related::new(service.header.place_of(annotation.span), message)
    });
    let unknown_matches = resolution.unknown_matches.iter().map(|rule| {
        let taken = if rule.id.kind == Kind::ExportGuardrail { "to" } else { "not to" };
        let message =
            format!("{} needs labels that are unknown, and is taken {taken} select it", rule.id);
        Related::new(rule.place(), message)
    });
    request.into_iter().chain(others).chain(managed).chain(unknown_matches).collect()
}
