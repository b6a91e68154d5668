//! A guardrail's `limits.publishing`, held against one Service: as findings, and laid open.

use super::Way;
use crate::decision::Origin;
use crate::explain::{Cut, Effect, FieldChain, Step};
use crate::finding::{Code, Finding};
use crate::kinds::{Coverage, Guardrail, Service, ServiceType};
use crate::limit::Field;
use crate::object::Written;
use crate::resolve::{Level, Resolution};
use crate::rules::Rules;
use crate::text::{alternatives, joined, listed, quoted};

impl<'a> Resolution<'a> {
    /// An enforcing guardrail that does not list `way`, if there is one.
    pub(crate) fn forbidding(&self, way: Way) -> Option<&'a Guardrail> {
        self.enforcing().find(|rule| rule.ways().is_some_and(|ways| !ways.contains(&way)))
    }

    /// One finding for each guardrail and each way that it does not list.
    pub(crate) fn forbidden_publishing(&self, rules: &Rules) -> Vec<Finding> {
        let (service, head) = (self.service, &self.service.head);
        let mut findings = Vec::new();
        for guardrail in self.covering() {
            let Some(limit) = &guardrail.publishing else { continue };
            findings.extend(beyond(&limit.value, service, rules).map(|way| {
                let against = guardrail.against();
                let message = format!("{} is published as `{}`, {against}", head.id, way.value);
                Finding::on(head, Code::PublishingForbidden, message)
                    .at(way.span)
                    .forbidden_by(guardrail)
                    .with_entries(vec![way.value.to_string().into()])
                    .with_related(guardrail.head.place_of(limit.span), "the limit")
                    .with_help(remedy(way.value, &limit.value, service, rules))
            }));
        }
        findings
    }

    /// None for a plain ClusterIP Service on which no guardrail has anything to say.
    pub(crate) fn publishing_chain(&self, rules: &Rules) -> Option<FieldChain> {
        let service = self.service;
        let cuts = self.guardrails.iter().filter_map(|&(rule, how)| cut(rule, how, service, rules));
        let cuts: Vec<_> = cuts.collect();
        let step = |way: Written<Way>| Step {
            origin: Origin::new(Level::Service, Some(&service.head)),
            value: vec![way.value.to_string()],
            by: match way.value {
                Way::ExternalIPs => "the Service's `externalIPs`".to_owned(),
                _ => "the Service's `type`".to_owned(),
            },
            place: Some(service.head.place_of(way.span)),
            won: true,
            note: reading(way.value, rules),
        };
        (service.exposure.is_some() || !cuts.is_empty()).then(|| FieldChain {
            field: Field::Publishing,
            steps: rules.ways_of(service).map(step).collect(),
            cuts,
            result: joined(rules.ways_of(service).map(|way| way.value), ", "),
        })
    }
}

fn beyond(limit: &[Way], service: &Service, rules: &Rules) -> impl Iterator<Item = Written<Way>> {
    rules.ways_of(service).filter(|way| !limit.contains(&way.value))
}

fn cut(guardrail: &Guardrail, how: Coverage, service: &Service, rules: &Rules) -> Option<Cut> {
    let limit = guardrail.publishing.as_ref()?;
    let forbidden: Vec<_> =
        beyond(&limit.value, service, rules).map(|way| way.value.to_string()).collect();
    let effect = match how {
        Coverage::Excepted => Effect::Excepted,
        _ if forbidden.is_empty() => Effect::Within,
        _ if guardrail.enforces => Effect::Forbids,
        _ => Effect::WouldForbid,
    };
    Some(Cut {
        guardrail: guardrail.head.name().clone(),
        limit: vec![joined(limit.value.iter(), ", ")],
        effect,
        removes: matches!(effect, Effect::Forbids | Effect::WouldForbid).then(|| listed(forbidden)),
        message: guardrail.message.clone(),
        place: guardrail.head.place_of(limit.span),
    })
}

/// Why a load balancer counts as it does.
fn reading(way: Way, rules: &Rules) -> Option<String> {
    let is_balancer = matches!(way, Way::InternalLoadBalancer | Way::ExternalLoadBalancer);
    is_balancer.then(|| match rules.load_balancer_provider() {
        Some(provider) => format!("as `{provider}` reads its annotations and its class"),
        None => "the cluster has no `loadBalancerProvider`".to_owned(),
    })
}

fn remedy(way: Way, limit: &[Way], service: &Service, rules: &Rules) -> String {
    let may_be_internal =
        service.r#type == ServiceType::LoadBalancer && limit.contains(&Way::InternalLoadBalancer);
    match (way, rules.load_balancer_provider().zip(service.exposure.as_deref())) {
        (Way::ExternalIPs, _) => "remove `spec.externalIPs`".to_owned(),
        (_, Some((provider, balancer))) if may_be_internal => {
            format!("to make it internal on `{provider}`, {}", provider.way_to_internal(balancer))
        }
        _ if may_be_internal => format!(
            "every load balancer counts as external until the ExportMesh gives cluster {} a \
             `loadBalancerProvider`",
            quoted(&rules.cluster)
        ),
        _ => {
            let ways: Vec<_> = limit.iter().map(ToString::to_string).collect();
            format!("the guardrail permits {}", alternatives(ways.iter().map(String::as_str)))
        }
    }
}
