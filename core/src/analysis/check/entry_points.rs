//! `route-forbidden`: a route leads to a Service from an entry point that a guardrail does not list.

use std::collections::BTreeSet;

use crate::base::{Code, Finding, alternatives};
use crate::index::Cluster;
use crate::model::{Coverage, EntryPoint, Field, Guardrail, Kind, Object, ObjectId};
use crate::policy::{Inbound, Resolver, RouteLeg};

/// The guardrails that select the Service at the end of a leg.
pub(crate) fn coverage_of_leg<'a>(
    cluster: &'a Cluster,
    leg: &'a RouteLeg<'_>,
) -> Vec<Coverage<'a>> {
    Resolver::new(cluster, leg.service.home()).coverage_of_service(&leg.service.name)
}

/// One finding for each route, entry point, Service and guardrail.
pub(crate) fn forbidden_routes(cluster: &Cluster, legs: &[RouteLeg<'_>]) -> Vec<Finding> {
    let mut known = BTreeSet::new();
    let legs =
        legs.iter().filter(|leg| known.insert((&leg.route.id, &leg.entry_point, &leg.service)));
    let of_leg = |leg| {
        let guardrails = coverage_of_leg(cluster, leg).into_iter().filter_map(Coverage::in_force);
        guardrails.filter_map(move |guardrail| forbidden(leg, guardrail))
    };
    legs.flat_map(of_leg).collect()
}

/// The findings on the routes that an object has a part in, or would have if it were there.
pub(super) fn forbidden_around(
    cluster: &Cluster,
    id: &ObjectId,
    object: Option<&Object>,
) -> Vec<Finding> {
    if !cluster.rules().limits(Field::Routes) {
        return Vec::new();
    }
    let inbound = Inbound(cluster);
    let legs: Vec<_> = if id.kind == Kind::Service {
        inbound.legs_touching(id)
    } else {
        let is_part = |leg: &RouteLeg<'_>| match object {
            Some(Object::Grant(_)) => leg.grant.is_some_and(|grant| grant.header.id == *id),
            _ if id.kind == Kind::Gateway => {
                leg.entry_point == EntryPoint::Gateway(id.home().clone(), id.name.clone())
            }
            _ => leg.route.id == *id || leg.root.is_some_and(|root| root.header.id == *id),
        };
        inbound.legs().filter(is_part).collect()
    };
    forbidden_routes(cluster, &legs)
}

fn forbidden(leg: &RouteLeg<'_>, guardrail: &Guardrail) -> Option<Finding> {
    let RouteLeg { route, entry_point, service, .. } = leg;
    let limit =
        guardrail.limits.routes.as_ref().filter(|_| guardrail.forbids_entry(entry_point))?;
    let alias = leg.aliases.first().map(|alias| format!(" by way of {}", alias.header.id));
    let message = format!(
        "{} leads from {entry_point} to {service}{}, {}",
        route.id,
        alias.unwrap_or_default(),
        guardrail.forbids_clause()
    );
    let permitted: Vec<_> = limit.value.patterns().collect();
    let help = match (entry_point, alternatives(permitted.iter().map(String::as_str))) {
        (_, none) if none.is_empty() => {
            "no route may lead there; ask an admin for an exception to the guardrail".to_owned()
        }
        (EntryPoint::IngressClass(class), permitted) if class.is_empty() => {
            format!("set `spec.ingressClassName`; the guardrail permits {permitted}")
        }
        (_, permitted) => format!("the guardrail permits {permitted}"),
    };
    let finding = guardrail
        .violation(route, Code::RouteForbidden, &message)
        .at(leg.span)
        .with_entries(vec![
            entry_point.name(),
            format!("{}/{}", service.home(), service.name).into(),
        ])
        .with_related(guardrail.header.place_of(limit.span), "the limit")
        .with_help(help);
    let root = leg.root.filter(|root| root.header.id != route.id);
    let related = (root.map(|root| (root.header.place(), "this delegates to it")).into_iter())
        .chain(leg.grant.map(|grant| (grant.header.place(), "this grants the reference")))
        .chain(leg.aliases.iter().map(|alias| (alias.header.place(), "this stands for it")));
    Some(related.fold(finding, |finding, (place, message)| finding.with_related(place, message)))
}
