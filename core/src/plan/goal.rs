//! What exportgate wants to have written for one Service.

use crate::directory::Directory;
use crate::finding::{Code, Finding};
use crate::istio::MeshConfig;
use crate::kinds::{Marks, Profile};
use crate::labels::{GLOBAL, Labels};
use crate::name::Name;
use crate::object::Kind;
use crate::resolve::{ExportReason, Resolution, Resolver};
use crate::rule::Match;

#[derive(Debug)]
pub(crate) struct Goal<'a> {
    /// The API version of its managed ServiceExport, if it is to have one.
    pub export: Option<&'a str>,
    pub marks: Marks,
}

impl<'a> Goal<'a> {
    pub(crate) fn of(
        resolver: &Resolver<'a>,
        resolution: &Resolution<'a>,
        directory: &Directory<'a>,
    ) -> Self {
        let rules = resolver.rules;
        let exports = rules.profile == Profile::Mcs
            && resolution.reason == ExportReason::Auto
            && resolution.request.is_none();
        let global = gets_label(resolver, resolution).then(|| "true".into());
        Self {
            export: exports.then(|| rules.spec().export_api_version()),
            marks: Marks { global, export_to: annotation(resolver, resolution, directory) },
        }
    }
}

/// Whether the Service is to have the managed label `istio.io/global`.
fn gets_label(resolver: &Resolver<'_>, resolution: &Resolution<'_>) -> bool {
    resolver.rules.profile == Profile::IstioAmbient
        && resolution.reason == ExportReason::Auto
        && resolution.service.labels.get(GLOBAL).is_none()
        // A scope can be so written that the label takes a Service out of it.
        && (resolution.request.is_none() || label_is_honoured(resolver, resolution))
}

fn label_is_honoured(resolver: &Resolver<'_>, resolution: &Resolution<'_>) -> bool {
    let labelled: Labels = resolution.service.labels.iter().chain([(GLOBAL, "true")]).collect();
    let config = resolver.rules.mesh_config.as_deref();
    MeshConfig::is_global(config, resolver.namespace, &labelled) == Match::Yes
}

/// The managed `exportTo`, for a Service that has none of its own and differs from the default.
fn annotation<'a>(
    resolver: &Resolver<'a>,
    resolution: &Resolution<'a>,
    directory: &Directory<'a>,
) -> Option<Box<str>> {
    let (rules, service) = (resolver.rules, resolution.service);
    if service.markers.export_to.is_some() {
        return None;
    }
    let home = service.head.namespace();
    let decided = directory.names(&resolution.audiences(), home);
    if decided == directory.names(&[rules.default_export_to(Kind::Service)], home) {
        return None;
    }
    let gateway = rules.gateway_namespace().filter(|_| resolution.reason.is_exported());
    Some(match decided {
        None => "*".into(),
        Some(names) if names.is_empty() => "~".into(),
        Some(names) => with_gateway(names, gateway).join(",").into(),
    })
}

/// An east-west gateway serves only what its own namespace sees.
fn with_gateway(mut names: Vec<Name>, gateway: Option<&Name>) -> Vec<Name> {
    if let Some(gateway) = gateway
        && let Err(position) = names.binary_search(gateway)
    {
        names.insert(position, gateway.clone());
    }
    names
}

impl<'a> Resolver<'a> {
    /// Says so if a Service is meant to be exported, and no plan can bring it into an ambient mesh's
    /// global scope.
    pub(crate) fn out_of_scope(&self, resolution: &Resolution<'a>) -> Option<Finding> {
        if self.rules.profile != Profile::IstioAmbient || resolution.request.is_some() {
            return None;
        }
        let service = resolution.service;
        let is_labelled = service.labels.get(GLOBAL) == Some("true");
        let is_asked_for = is_labelled && resolution.reason == ExportReason::NotRequested;
        if let Some(config) = self.rules.mesh_config.as_ref().filter(|it| it.lacks_scopes())
            && (is_asked_for || resolution.reason == ExportReason::Auto)
        {
            let message = format!(
                "Istio keeps {} local: without `serviceScopeConfigs`, the label `{GLOBAL}` does nothing",
                service.head.id
            );
            return Some(
                Finding::on(&service.head, Code::OutOfScope, message)
                    .with_related(config.head.place(), "this MeshConfig has none")
                    .with_help("install Istio with its profile `ambient`, which sets that field"),
            );
        }
        if resolution.reason != ExportReason::Auto {
            return None;
        }
        let finding = |cause: &str| {
            let message = format!("policy exports {}, but {cause}", service.head.id);
            Finding::on(&service.head, Code::OutOfScope, message)
        };
        if service.labels.get(GLOBAL).is_some_and(|own| own != "true") {
            let finding = finding("its own label `istio.io/global` keeps it local");
            return Some(finding.with_help("remove that label, so that exportgate can write it"));
        }
        let config = self.rules.mesh_config.as_ref()?;
        let scopes = config.global_scopes.as_ref()?;
        (!label_is_honoured(self, resolution)).then(|| {
            finding("the label `istio.io/global` does not bring it into a `GLOBAL` scope")
                .with_related(config.head.place_of(scopes.span), "the scopes")
                .with_help("add a `GLOBAL` entry whose `servicesSelector` takes that label")
        })
    }
}
