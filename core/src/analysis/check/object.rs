//! The findings on one object that another system would act on: requests and `exportTo` values.

use super::{Importers, forbidden_publishing};
use crate::base::{Code, Finding, Name, listed, quoted};
use crate::index::Directory;
use crate::model::{
    Coverage, ExportTo, Guardrail, Mode, Networking, ObjectHeader, Service, ServiceExport,
    ServiceType,
};
use crate::policy::{Request, Resolution, Resolver, why_unexportable};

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
        let exports = self.resolver.objects.exports_of(resolution.service.header.name());
        let mut findings = self.service(resolution);
        findings.extend(exports.iter().flat_map(|export| self.export(export, Some(resolution))));
        findings
    }

    /// Managed labels and annotations are judged like any other, since anyone can claim that they are managed.
    pub(crate) fn service(&self, resolution: &Resolution<'a>) -> Vec<Finding> {
        let (rules, service) = (self.resolver.rules, resolution.service);
        let mut findings = service.inline.findings.clone();
        for request in self.resolver.requests_on(service) {
            findings.extend(forbidden_request(request, resolution));
        }
        if let Some(annotation) = service.annotation() {
            let gateway = self.serving_gateway(resolution);
            let forbidden = resolution.covering().filter_map(|guardrail| {
                self.too_wide(
                    &service.header,
                    &annotation.value,
                    guardrail,
                    gateway.map(|name| &**name),
                )
            });
            findings.extend(forbidden.map(|finding| finding.at(annotation.span)));
        }
        findings.extend(forbidden_publishing(resolution, rules));
        findings.extend(self.service_warnings(resolution));
        findings
    }

    /// `resolution` is that of the ServiceExport's Service, if it has one.
    pub(crate) fn export(
        &self,
        export: &ServiceExport,
        resolution: Option<&Resolution<'a>>,
    ) -> Vec<Finding> {
        let (header, request) = (&export.header, Request::Export(export));
        let mut findings = Vec::new();
        if let Some(resolution) = resolution {
            findings.extend(self.wrong_type(export, resolution.service));
            findings.extend(forbidden_request(request, resolution));
        } else {
            let message = format!("{} has no Service of its name", header.id);
            findings.push(header.finding(Code::NoService, message));
            let guardrails = self.guardrails_of_any_service_named(&export.service);
            findings.extend(guardrails.filter_map(|rule| forbidden_by(request, rule)));
        }
        findings.extend(export.rejection.iter().map(|rejection| {
            let message = format!(
                "the status of {} says that it is not valid: {}",
                header.id,
                quoted(&rejection.value)
            );
            let help = "no other cluster imports the Service until that is mended";
            header.finding(Code::ExportRejected, message).at(rejection.span).with_help(help)
        }));
        findings
    }

    fn wrong_type(&self, export: &ServiceExport, service: &Service) -> Option<Finding> {
        let header = &export.header;
        let (what, why, help) = if service.r#type == ServiceType::ExternalName {
            (
                "names an ExternalName Service".to_owned(),
                "it has no endpoints",
                "remove the ServiceExport",
            )
        } else if export.is_managed || self.resolver.profile().is_istio() {
            return None;
        } else {
            let cause = why_unexportable(self.resolver.index, header.id.group, service)?;
            let help = "export a plain ClusterIP Service with the same selector in its place";
            (format!("exports nothing, since {cause}"), "the Service", help)
        };
        let finding = header.finding(Code::InvalidServiceType, format!("{} {what}", header.id));
        Some(finding.with_related(service.header.place(), why).with_help(help))
    }

    pub(super) fn guardrails_of_any_service_named(
        &self,
        name: &str,
    ) -> impl Iterator<Item = &'a Guardrail> {
        self.resolver.coverage_of_service(name).into_iter().filter_map(Coverage::in_force)
    }

    /// Judges the effective `exportTo`, so that leaving the field out is no way past a guardrail.
    pub(crate) fn networking(&self, object: &'a Networking) -> Vec<Finding> {
        let (header, rules) = (&object.header, self.resolver.rules);
        let covering =
            self.resolver.coverage(header.id.kind, object.subject()).filter_map(Coverage::in_force);
        let visible_to = rules.export_to_of(object);
        let forbidden = covering.filter_map(|guardrail| {
            let finding = self.too_wide(header, visible_to, guardrail, None)?;
            Some(match &object.export_to {
                Some(own) => finding.at(own.span),
                None => finding.with_help(format!(
                    "it has no `spec.exportTo`, so it gets the mesh's default, `{visible_to}`: set one"
                )),
            })
        });
        object.rejection.iter().cloned().chain(forbidden).collect()
    }

    /// The namespace of the east-west gateway, while that serves the Service.
    pub(super) fn serving_gateway(&self, resolution: &Resolution<'a>) -> Option<&'a Name> {
        self.resolver.rules.gateway_namespace().filter(|_| resolution.reason.is_exported())
    }

    /// An east-west gateway must see what it serves, so an `exportTo` may always name its namespace.
    fn too_wide(
        &self,
        header: &ObjectHeader,
        visible_to: &'a ExportTo,
        guardrail: &'a Guardrail,
        gateway: Option<&str>,
    ) -> Option<Finding> {
        let limit = guardrail.limits.inherited.export_to.as_ref()?;
        let mut beyond = self.directory.beyond(visible_to, &limit.value, header.namespace());
        beyond.retain(|name| Some(&**name) != gateway);
        if beyond.is_empty() {
            return None;
        }
        let whom = if visible_to.everyone { "every namespace".to_owned() } else { listed(&beyond) };
        let message = format!("{} is visible to {whom}, {}", header.id, guardrail.forbids_clause());
        Some(
            guardrail
                .violation(header, Code::ExportToForbidden, &message)
                .with_entries(beyond)
                .with_related(guardrail.header.place_of(limit.span), "the limit")
                .with_help(format!("keep its `exportTo` within `{}`", limit.value)),
        )
    }
}

/// The findings on a request for the export of a Service that may be `Never`.
fn forbidden_request(request: Request<'_>, resolution: &Resolution<'_>) -> Vec<Finding> {
    let by_guardrails = resolution.covering().filter_map(|rule| forbidden_by(request, rule));
    let mut findings: Vec<_> = by_guardrails.collect();
    let inherited = resolution.export.winner();
    let is_cut = resolution.enforcing().any(|guardrail| guardrail.export_limit() == Mode::Never);
    if inherited.value == Mode::Never && !is_cut {
        let message = format!("{}, but {}", asks(request), resolution.why_mode());
        let help =
            format!("{}, or label the Service `exportgate.io/export: manual`", request.remedy());
        let finding = placed(request.header().finding(Code::ExportForbidden, message), request);
        findings.push(
            inherited
                .place()
                .into_iter()
                .fold(finding.with_help(help), |f, at| f.with_related(at, "set here")),
        );
    }
    findings
}

fn forbidden_by(request: Request<'_>, guardrail: &Guardrail) -> Option<Finding> {
    let limit =
        guardrail.limits.inherited.export.as_ref().filter(|limit| limit.value == Mode::Never)?;
    let message = format!("{}, {}", asks(request), guardrail.forbids_clause());
    Some(
        placed(guardrail.violation(request.header(), Code::ExportForbidden, &message), request)
            .with_related(guardrail.header.place_of(limit.span), "the limit")
            .with_help(format!(
                "{}, or ask an admin for an exception to the guardrail",
                request.remedy()
            )),
    )
}

fn asks(request: Request<'_>) -> String {
    let id = &request.header().id;
    match request {
        Request::Marker(.., mesh) => format!("{id} asks {mesh} for an export"),
        Request::Export(export) if export.service != id.name => {
            format!("{id} asks for an export of {}", quoted(&export.service))
        }
        Request::Export(_) | Request::GlobalScope(_) => format!("{id} asks for an export"),
    }
}

/// The entries tell the requests of one object apart, so that an old one excuses no new one.
fn placed(finding: Finding, request: Request<'_>) -> Finding {
    let entry = match request {
        Request::Export(export) => {
            Some(export.service.clone()).filter(|it| it != export.header.name())
        }
        Request::GlobalScope(_) | Request::Marker(..) => Some(request.key()),
    };
    finding.at(request.span()).with_entries(Vec::from_iter(entry))
}
