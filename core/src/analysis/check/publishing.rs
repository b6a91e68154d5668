//! `publishing-forbidden`: a Service, or the one that a Gateway gets, is published in a way that a
//! guardrail does not list.

use crate::base::{Code, Finding, alternatives, quoted};
use crate::index::{Cluster, Rules};
use crate::model::{
    AWS_TYPE, Gateway, GatewayClass, ObjectHeader, PublishingType, Service, ServiceType,
};
use crate::policy::{Resolution, Resolver};

pub(crate) fn forbidden_publishing(resolution: &Resolution<'_>, rules: &Rules) -> Vec<Finding> {
    let service = resolution.service;
    let remedy = |published_as, limit: &[_]| match published_as {
        PublishingType::ExternalIPs => "remove `spec.externalIPs`".to_owned(),
        PublishingType::ExternalLoadBalancer | PublishingType::InternalLoadBalancer
            if service.r#type != ServiceType::LoadBalancer =>
        {
            let cause =
                "the AWS Load Balancer Controller gives it a load balancer, whatever its type";
            format!("{cause}: remove the annotation `{AWS_TYPE}`")
        }
        _ => remedy(limit, service, rules),
    };
    forbidden(&service.header, "is published", resolution, rules, remedy)
}

/// The Service that a Gateway's controller makes for it is judged on the Gateway, since the
/// controller puts it back as the Gateway says.
pub(crate) fn resolve_gateway<'a>(
    cluster: &'a Cluster,
    gateway: &'a Gateway,
) -> Option<Resolution<'a>> {
    Some(Resolver::new(cluster, gateway.header.namespace()).resolve(gateway.service.as_ref()?))
}

pub(super) fn forbidden_gateway(
    gateway: &Gateway,
    resolution: &Resolution<'_>,
    rules: &Rules,
) -> Vec<Finding> {
    let (verb, other_way) = match gateway.class {
        GatewayClass::Other => (
            "is taken to be published by its controller",
            "give the guardrail an exception if its class makes no such load balancer",
        ),
        _ => (
            "gets a Service that is published",
            "annotate the Gateway with `networking.istio.io/service-type: ClusterIP`",
        ),
    };
    let remedy = |_, limit: &[_]| {
        let first = remedy(limit, resolution.service, rules);
        format!(
            "its Service gets the annotations of `spec.infrastructure`; {first}; or {other_way}"
        )
    };
    forbidden(&gateway.header, verb, resolution, rules, remedy)
}

/// One finding for each guardrail and each way that it does not list.
fn forbidden(
    header: &ObjectHeader,
    verb: &str,
    resolution: &Resolution<'_>,
    rules: &Rules,
    remedy: impl Fn(PublishingType, &[PublishingType]) -> String,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    for guardrail in resolution.covering() {
        let Some(limit) = &guardrail.limits.publishing else { continue };
        let ways = rules.publishing_of(resolution.service);
        findings.extend(ways.filter(|way| guardrail.forbids_publishing(way.value)).map(|way| {
            let message =
                format!("{} {verb} as `{}`, {}", header.id, way.value, guardrail.forbids_clause());
            guardrail
                .violation(header, Code::PublishingForbidden, &message)
                .at(way.span)
                .with_entries(vec![way.value.to_string().into()])
                .with_related(guardrail.header.place_of(limit.span), "the limit")
                .with_help(remedy(way.value, &limit.value))
        }));
    }
    findings
}

fn remedy(limit: &[PublishingType], service: &Service, rules: &Rules) -> String {
    let may_be_internal = service.r#type == ServiceType::LoadBalancer
        && limit.contains(&PublishingType::InternalLoadBalancer);
    match rules.load_balancer_provider().zip(service.exposure.as_deref()) {
        Some((provider, balancer)) if may_be_internal => {
            format!(
                "to make it internal on `{provider}`, {}",
                provider.how_to_make_internal(balancer)
            )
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
