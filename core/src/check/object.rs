//! The findings on one object that another system would act on: requests and `exportTo` values.

use super::Importers;
use crate::directory::Directory;
use crate::finding::{Code, Finding};
use crate::istio::{MeshConfig, Networking};
use crate::kinds::{Guardrail, Profile, ServiceExport, ServiceType};
use crate::name::Name;
use crate::object::Head;
use crate::resolve::{Resolution, Resolver};
use crate::rule::{Audience, Match, Mode};
use crate::text::listed;

/// Checks the objects of one namespace, one at a time.
pub(crate) struct ObjectChecks<'c, 'a> {
    pub(super) resolver: &'c Resolver<'a>,
    pub(super) directory: &'c Directory<'a>,
    pub(super) importers: &'c Importers<'a>,
}

impl<'c, 'a> ObjectChecks<'c, 'a> {
    pub(crate) fn new(
        resolver: &'c Resolver<'a>,
        directory: &'c Directory<'a>,
        importers: &'c Importers<'a>,
    ) -> Self {
        Self { resolver, directory, importers }
    }

    pub(crate) fn service_and_exports(&self, resolution: &Resolution<'a>) -> Vec<Finding> {
        let exports = self.resolver.space.exports_of(resolution.service.head.name());
        let mut findings = self.service(resolution);
        findings.extend(exports.iter().flat_map(|export| self.export(export, Some(resolution))));
        findings
    }

    /// Managed labels and annotations are judged like any other, since anyone can write the mark.
    pub(crate) fn service(&self, resolution: &Resolution<'a>) -> Vec<Finding> {
        let (rules, service) = (self.resolver.rules, resolution.service);
        let mut findings = service.markers.findings.clone();
        if rules.profile == Profile::IstioAmbient {
            let (config, labels) = (rules.mesh_config.as_deref(), service.labels_as_written());
            if MeshConfig::asks_to_be_global(config, self.resolver.namespace, &labels) == Match::Yes
            {
                let span = service.global.as_ref().map_or(service.head.span, |label| label.span);
                let remedy = "take the Service out of the global scope";
                let forbidden = forbidden_request(&service.head, resolution, remedy);
                findings.extend(forbidden.into_iter().map(|finding| finding.at(span)));
            }
        }
        if let Some(annotation) = service.annotation() {
            let gateway = self.serving_gateway(resolution);
            let forbidden = resolution.covering().filter_map(|guardrail| {
                self.too_wide(
                    &service.head,
                    &annotation.value,
                    guardrail,
                    gateway.map(|name| &**name),
                )
            });
            findings.extend(forbidden.map(|finding| finding.at(annotation.span)));
        }
        findings.extend(resolution.forbidden_publishing(rules));
        findings.extend(self.service_warnings(resolution));
        findings
    }

    /// `resolution` is that of the ServiceExport's Service, if it has one.
    pub(crate) fn export(
        &self,
        export: &ServiceExport,
        resolution: Option<&Resolution<'a>>,
    ) -> Vec<Finding> {
        let head = &export.head;
        let remedy = "remove the ServiceExport";
        // An ambient mesh does not read ServiceExports, so there they request nothing.
        let is_request = self.resolver.rules.profile != Profile::IstioAmbient;
        let mut findings = Vec::new();
        if let Some(resolution) = resolution {
            if resolution.service.r#type == ServiceType::ExternalName {
                let message = format!("{} names an ExternalName Service", head.id);
                findings.push(
                    Finding::on(head, Code::InvalidServiceType, message)
                        .with_related(resolution.service.head.place(), "it has no endpoints")
                        .with_help(remedy),
                );
            }
            if is_request {
                findings.extend(forbidden_request(head, resolution, remedy));
            }
        } else {
            let message = format!("{} has no Service of its name", head.id);
            findings.push(Finding::on(head, Code::NoService, message));
            let guardrails = self.guardrails_of_any_service_named(head.name());
            let forbidden = guardrails.filter_map(|rule| forbidden_by(head, rule, remedy));
            findings.extend(forbidden.filter(|_| is_request));
        }
        findings
    }

    pub(super) fn guardrails_of_any_service_named(
        &self,
        name: &str,
    ) -> impl Iterator<Item = &'a Guardrail> {
        let Resolver { cluster, namespace, guardrails, .. } = self.resolver;
        (guardrails.iter().copied())
            .filter(move |guardrail| guardrail.covers_any_service_named(name, *cluster, *namespace))
    }

    /// Judges the effective `exportTo`, so that leaving the field out is no way past a guardrail.
    pub(crate) fn networking(&self, object: &'a Networking) -> Vec<Finding> {
        let (head, rules) = (&object.head, self.resolver.rules);
        let covering =
            self.resolver.coverage(head.id.kind, object.subject()).filter(|c| c.1.applies());
        let audience = rules.audience_of(object);
        let forbidden = covering.filter_map(|(guardrail, _)| {
            let finding = self.too_wide(head, audience, guardrail, None)?;
            Some(match &object.export_to {
                Some(own) => finding.at(own.span),
                None => finding.with_help(format!(
                    "it has no `spec.exportTo`, so it gets the mesh's default, `{audience}`: set one"
                )),
            })
        });
        object.rejection.iter().cloned().chain(forbidden).collect()
    }

    /// The namespace of the east-west gateway, while that serves the Service.
    pub(super) fn serving_gateway(&self, resolution: &Resolution<'a>) -> Option<&'a Name> {
        self.resolver.rules.gateway_namespace().filter(|_| resolution.reason.is_exported())
    }

    /// An east-west gateway must see what it serves, so its namespace is held against nobody.
    fn too_wide(
        &self,
        head: &Head,
        audience: &'a Audience,
        guardrail: &'a Guardrail,
        gateway: Option<&str>,
    ) -> Option<Finding> {
        let limit = guardrail.limits.export_to.as_ref()?;
        let mut beyond = self.directory.beyond(audience, &limit.value, head.namespace());
        beyond.retain(|name| Some(&**name) != gateway);
        if beyond.is_empty() {
            return None;
        }
        let whom = if audience.everyone { "every namespace".to_owned() } else { listed(&beyond) };
        let message = format!("{} is visible to {whom}, {}", head.id, guardrail.against());
        Some(
            Finding::on(head, Code::ExportToForbidden, message)
                .forbidden_by(guardrail)
                .with_entries(beyond)
                .with_related(guardrail.head.place_of(limit.span), "the limit")
                .with_help(format!("keep its `exportTo` within `{}`", limit.value)),
        )
    }
}

/// The findings on `request`, which asks for the export of a Service that may be `Never`.
fn forbidden_request(request: &Head, resolution: &Resolution<'_>, remedy: &str) -> Vec<Finding> {
    let by_guardrails =
        resolution.covering().filter_map(|rule| forbidden_by(request, rule, remedy));
    let mut findings: Vec<_> = by_guardrails.collect();
    let inherited = resolution.export.winner();
    let is_cut = resolution.enforcing().any(|guardrail| guardrail.export_limit() == Mode::Never);
    if inherited.value == Mode::Never && !is_cut {
        let message = format!("{} asks for an export, but {}", request.id, resolution.why_mode());
        let help = format!("{remedy}, or label the Service `exportgate.io/export: manual`");
        let finding = Finding::on(request, Code::ExportForbidden, message).with_help(help);
        findings.push(
            inherited.place().into_iter().fold(finding, |f, at| f.with_related(at, "set here")),
        );
    }
    findings
}

fn forbidden_by(request: &Head, guardrail: &Guardrail, remedy: &str) -> Option<Finding> {
    let limit = guardrail.limits.export.as_ref().filter(|limit| limit.value == Mode::Never)?;
    let message = format!("{} asks for an export, {}", request.id, guardrail.against());
    Some(
        Finding::on(request, Code::ExportForbidden, message)
            .forbidden_by(guardrail)
            .with_related(guardrail.head.place_of(limit.span), "the limit")
            .with_help(format!("{remedy}, or ask an admin for an exception to the guardrail")),
    )
}
