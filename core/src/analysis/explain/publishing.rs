//! How a Service is published, and what each guardrail's `limits.publishing` says to that.

use super::{FieldChain, Step, cuts};
use crate::analysis::decide::Origin;
use crate::base::{Spanned, joined, listed};
use crate::index::Rules;
use crate::model::{Field, PublishingType, ServiceType};
use crate::policy::{Level, Resolution};

/// None for a plain ClusterIP Service on which no guardrail has anything to say.
pub(super) fn publishing_chain(resolution: &Resolution<'_>, rules: &Rules) -> Option<FieldChain> {
    let service = resolution.service;
    let cuts = cuts(resolution, Field::Publishing, |guardrail| {
        let ways = rules.publishing_of(service).map(|way| way.value);
        let forbidden = ways.filter(|way| guardrail.forbids_publishing(*way));
        Some(listed(forbidden.map(|way| way.to_string()))).filter(|ways| !ways.is_empty())
    });
    let step = |published_as: Spanned<PublishingType>| Step {
        origin: Origin::new(Level::Service, Some(&service.header)),
        value: vec![published_as.value.to_string()],
        by: match published_as.value {
            PublishingType::ExternalIPs => "the Service's `externalIPs`".to_owned(),
            PublishingType::InternalLoadBalancer | PublishingType::ExternalLoadBalancer
                if service.r#type != ServiceType::LoadBalancer =>
            {
                "its annotations for the AWS Load Balancer Controller".to_owned()
            }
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
