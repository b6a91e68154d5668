//! `publishing-forbidden`: a Service is published in a way that a guardrail does not list.

use crate::base::{Code, Finding, alternatives, quoted};
use crate::index::Rules;
use crate::model::{PublishingType, Service, ServiceType};
use crate::policy::Resolution;

/// One finding for each guardrail and each way that it does not list.
pub(crate) fn forbidden_publishing(resolution: &Resolution<'_>, rules: &Rules) -> Vec<Finding> {
    let (service, header) = (resolution.service, &resolution.service.header);
    let mut findings = Vec::new();
    for guardrail in resolution.covering() {
        let Some(limit) = &guardrail.publishing else { continue };
        findings.extend(
            rules
                .publishing_of(service)
                .filter(|published_as| !limit.value.contains(&published_as.value))
                .map(|published_as| {
                    let forbids_clause = guardrail.forbids_clause();
                    let message = format!(
                        "{} is published as `{}`, {forbids_clause}",
                        header.id, published_as.value
                    );
                    guardrail
                        .violation(header, Code::PublishingForbidden, &message)
                        .at(published_as.span)
                        .with_entries(vec![published_as.value.to_string().into()])
                        .with_related(guardrail.header.place_of(limit.span), "the limit")
                        .with_help(remedy(published_as.value, &limit.value, service, rules))
                }),
        );
    }
    findings
}

fn remedy(
    published_as: PublishingType,
    limit: &[PublishingType],
    service: &Service,
    rules: &Rules,
) -> String {
    let may_be_internal = service.r#type == ServiceType::LoadBalancer
        && limit.contains(&PublishingType::InternalLoadBalancer);
    match (published_as, rules.load_balancer_provider().zip(service.exposure.as_deref())) {
        (PublishingType::ExternalIPs, _) => "remove `spec.externalIPs`".to_owned(),
        (_, Some((provider, balancer))) if may_be_internal => {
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
            let publishing_types: Vec<_> = limit.iter().map(ToString::to_string).collect();
            format!(
                "the guardrail permits {}",
                alternatives(publishing_types.iter().map(String::as_str))
            )
        }
    }
}
