//! Istio's ambient mode: a Service leaves its cluster when it is in the global scope.

use crate::base::{Code, Finding, GLOBAL, Labels};
use crate::index::Rules;
use crate::model::{Marker, MarkerKey, Match, MeshConfig, Profile, Service};
use crate::policy::{ExportMarker, ExportReason, MeshProfile, Request, Resolution, Resolver};

pub(super) struct Ambient;

impl MeshProfile for Ambient {
    fn opt_out<'a>(&self, service: &'a Service) -> Option<&'a Marker> {
        service.owners_marker(MarkerKey::ISTIO_GLOBAL).filter(|label| &*label.value != "true")
    }

    /// Without `serviceScopeConfigs`, an Istio with sidecars does nothing with the label.
    fn may_act(&self, rules: &Rules) -> bool {
        rules.profile == Profile::IstioAmbient
            || rules.mesh_config.as_ref().is_some_and(|config| config.global_scopes.is_some())
    }

    fn request<'a>(
        &self,
        resolver: &Resolver<'a>,
        service: &'a Service,
    ) -> (Match, Option<Request<'a>>) {
        let config = resolver.rules.mesh_config.as_deref();
        let is_global = MeshConfig::is_global(config, resolver.namespace, &service.labels);
        (is_global, (is_global == Match::Yes).then_some(Request::GlobalScope(service)))
    }

    /// Where the Namespace is missing, a Service counts if its own labels do their part.
    fn asks_on_service<'a>(
        &self,
        resolver: &Resolver<'a>,
        service: &'a Service,
    ) -> Vec<(Match, Request<'a>)> {
        let config = resolver.rules.mesh_config.as_deref();
        let asks = |labels| MeshConfig::asks_to_be_global(config, resolver.namespace, labels);
        let labels = service.labels_as_written();
        let asked = if asks(&labels) > asks(Labels::none()) { Match::Yes } else { asks(&labels) };
        Vec::from_iter((asked != Match::No).then_some((asked, Request::GlobalScope(service))))
    }

    fn exports_as_written<'a>(&self, resolver: &Resolver<'a>, service: &'a Service) -> Match {
        let config = resolver.rules.mesh_config.as_deref();
        MeshConfig::is_global(config, resolver.namespace, &service.labels_as_written())
    }

    fn marker(&self, resolver: &Resolver<'_>, resolution: &Resolution<'_>) -> Option<ExportMarker> {
        // A scope can be so written that the label takes a Service out of it.
        let is_harmless = resolution.request.is_none() || label_is_honoured(resolver, resolution);
        (resolution.service.labels.get(GLOBAL).is_none() && is_harmless)
            .then_some(ExportMarker::OnService(MarkerKey::ISTIO_GLOBAL))
    }

    fn cannot_export(
        &self,
        resolver: &Resolver<'_>,
        resolution: &Resolution<'_>,
    ) -> Option<Finding> {
        if resolution.request.is_some() {
            return None;
        }
        let service = resolution.service;
        let is_labelled = service.labels.get(GLOBAL) == Some("true");
        let is_asked_for = is_labelled && resolution.reason == ExportReason::NotRequested;
        if let Some(config) = resolver.rules.mesh_config.as_ref().filter(|it| it.lacks_scopes())
            && (is_asked_for || resolution.reason == ExportReason::Auto)
        {
            let message = format!(
                "Istio keeps {} local: without `serviceScopeConfigs`, the label `{GLOBAL}` does nothing",
                service.header.id
            );
            return Some(
                service
                    .header
                    .finding(Code::OutOfScope, message)
                    .with_related(config.header.place(), "this MeshConfig has none")
                    .with_help("install Istio with its profile `ambient`, which sets that field"),
            );
        }
        if resolution.reason != ExportReason::Auto {
            return None;
        }
        let finding = |cause: &str| {
            let message = format!("policy exports {}, but {cause}", service.header.id);
            service.header.finding(Code::OutOfScope, message)
        };
        if service.labels.get(GLOBAL).is_some_and(|own| own != "true") {
            let finding = finding("its own label `istio.io/global` keeps it local");
            return Some(finding.with_help("remove that label, so that exportgate can write it"));
        }
        let config = resolver.rules.mesh_config.as_ref()?;
        let scopes = config.global_scopes.as_ref()?;
        (!label_is_honoured(resolver, resolution)).then(|| {
            finding("the label `istio.io/global` does not bring it into a `GLOBAL` scope")
                .with_related(config.header.place_of(scopes.span), "the scopes")
                .with_help("add a `GLOBAL` entry whose `servicesSelector` takes that label")
        })
    }

    fn has_waypoints(&self) -> bool {
        true
    }
}

fn label_is_honoured(resolver: &Resolver<'_>, resolution: &Resolution<'_>) -> bool {
    let labelled: Labels = resolution.service.labels.iter().chain([(GLOBAL, "true")]).collect();
    let config = resolver.rules.mesh_config.as_deref();
    MeshConfig::is_global(config, resolver.namespace, &labelled) == Match::Yes
}
