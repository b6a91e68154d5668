//! How a Service is published, and what each guardrail's `limits.publishing` says to that.

use super::{Cut, Effect, FieldChain, Step};
use crate::analysis::decide::Origin;
use crate::base::{Spanned, joined, listed};
use crate::index::Rules;
use crate::model::{Coverage, Field, Guardrail, PublishingType, Service};
use crate::policy::{Level, Resolution};

/// None for a plain ClusterIP Service on which no guardrail has anything to say.
pub(super) fn publishing_chain(resolution: &Resolution<'_>, rules: &Rules) -> Option<FieldChain> {
    let service = resolution.service;
    let cuts =
        resolution.guardrails.iter().filter_map(|&(rule, how)| cut(rule, how, service, rules));
    let cuts: Vec<_> = cuts.collect();
    let step = |published_as: Spanned<PublishingType>| Step {
        origin: Origin::new(Level::Service, Some(&service.header)),
        value: vec![published_as.value.to_string()],
        by: match published_as.value {
            PublishingType::ExternalIPs => "the Service's `externalIPs`".to_owned(),
            _ => "the Service's `type`".to_owned(),
        },
        place: Some(service.header.place_of(published_as.span)),
        won: true,
        note: reading(published_as.value, rules),
    };
    (service.exposure.is_some() || !cuts.is_empty()).then(|| FieldChain {
        field: Field::Publishing,
        steps: rules.publishing_of(service).map(step).collect(),
        cuts,
        result: joined(rules.publishing_of(service).map(|published_as| published_as.value), ", "),
    })
}

fn cut(guardrail: &Guardrail, how: Coverage, service: &Service, rules: &Rules) -> Option<Cut> {
    let limit = guardrail.publishing.as_ref()?;
    let forbidden: Vec<_> = rules
        .publishing_of(service)
        .filter(|published_as| !limit.value.contains(&published_as.value))
        .map(|published_as| published_as.value.to_string())
        .collect();
    let effect = match how {
        Coverage::Excepted => Effect::Excepted,
        _ if forbidden.is_empty() => Effect::Within,
        _ if guardrail.enforces => Effect::Forbids,
        _ => Effect::WouldForbid,
    };
    Some(Cut {
        guardrail: guardrail.header.name().clone(),
        limit: vec![joined(limit.value.iter(), ", ")],
        effect,
        removes: matches!(effect, Effect::Forbids | Effect::WouldForbid).then(|| listed(forbidden)),
        message: guardrail.message.clone(),
        place: guardrail.header.place_of(limit.span),
    })
}

/// Why a load balancer counts as it does.
fn reading(published_as: PublishingType, rules: &Rules) -> Option<String> {
    let is_balancer = matches!(
        published_as,
        PublishingType::InternalLoadBalancer | PublishingType::ExternalLoadBalancer
    );
    is_balancer.then(|| match rules.load_balancer_provider() {
        Some(provider) => format!("as `{provider}` reads its annotations and its class"),
        None => "the cluster has no `loadBalancerProvider`".to_owned(),
    })
}
