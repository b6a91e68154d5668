//! Cilium's Cluster Mesh: a Service leaves its cluster when it is global and shared, unless its
//! Namespace is not global. This follows `pkg/annotation` and `pkg/clustermesh` of Cilium 1.20.

use crate::base::{Code, Finding};
use crate::model::{Marker, MarkerKey, Match, Namespace, Profile, Service};
use crate::policy::{
    ExportMarker, ExportReason, ImportNeed, MeshProfile, Request, Resolution, Resolver,
};

/// Of two spellings, the first that is there counts, whatever its value.
const GLOBAL: [MarkerKey; 2] = [MarkerKey::CILIUM_GLOBAL, MarkerKey::CILIUM_OLD_GLOBAL];
const SHARED: [MarkerKey; 2] = [MarkerKey::CILIUM_SHARED, MarkerKey::CILIUM_OLD_SHARED];

pub(super) struct Cilium;

impl MeshProfile for Cilium {
    fn opt_out<'a>(&self, service: &'a Service) -> Option<&'a Marker> {
        [GLOBAL, SHARED]
            .into_iter()
            .filter_map(|keys| owners(service, keys))
            .find(|it| !is_true(it))
    }

    /// A Namespace that does not say is global, as it is unless Cilium is told otherwise.
    fn closing<'a>(&self, namespace: &'a Namespace) -> Option<&'a Marker> {
        namespace.markers.get(MarkerKey::CILIUM_NAMESPACE).filter(|gate| !is_true(gate))
    }

    fn asks_on_service<'a>(
        &self,
        resolver: &Resolver<'a>,
        service: &'a Service,
    ) -> Vec<(Match, Request<'a>)> {
        let shared = written(service, GLOBAL).filter(|global| {
            is_true(global)
                && written(service, SHARED).is_none_or(is_true)
                && self.gate(resolver).is_none()
                && !is_empty_import(service)
        });
        Vec::from_iter(shared.map(|it| (Match::Yes, Request::Marker(service, it, Profile::Cilium))))
    }

    fn import_need(&self) -> Option<ImportNeed> {
        let is_global = |copy: &Service| written(copy, GLOBAL).is_some_and(is_true);
        Some(ImportNeed::Copy(
            is_global,
            "with the annotation `service.cilium.io/global: \"true\"`",
        ))
    }

    fn marker(&self, resolver: &Resolver<'_>, resolution: &Resolution<'_>) -> Option<ExportMarker> {
        let service = resolution.service;
        let is_ours = owners(service, GLOBAL).is_none() && self.opt_out(service).is_none();
        (is_ours && self.gate(resolver).is_none())
            .then_some(ExportMarker::OnService(MarkerKey::CILIUM_GLOBAL))
    }

    fn cannot_export(
        &self,
        resolver: &Resolver<'_>,
        resolution: &Resolution<'_>,
    ) -> Option<Finding> {
        let (service, header) = (resolution.service, &resolution.service.header);
        let namespace = resolver.objects.namespace.iter().map(|it| &it.header);
        let (object, marker) = (namespace.zip(self.gate(resolver)).next())
            .or_else(|| Some((header, self.opt_out(service)?)))
            .filter(|_| resolution.reason == ExportReason::Auto)?;
        let message = format!(
            "policy exports {}, but the {}'s {} keeps it local",
            header.id, object.id.kind, marker.key
        );
        let finding = header.finding(Code::ExportNotExpressible, message);
        Some(finding.with_related(object.place_of(marker.span), "set here").with_help("remove it"))
    }
}

impl Cilium {
    fn gate<'a>(&self, resolver: &Resolver<'a>) -> Option<&'a Marker> {
        self.closing(resolver.objects.namespace.as_ref()?)
    }
}

fn written(service: &Service, keys: [MarkerKey; 2]) -> Option<&Marker> {
    keys.into_iter().find_map(|key| service.markers.get(key))
}

fn owners(service: &Service, keys: [MarkerKey; 2]) -> Option<&Marker> {
    keys.into_iter().find_map(|key| service.owners_marker(key))
}

fn is_true(marker: &Marker) -> bool {
    marker.value.eq_ignore_ascii_case("true")
}

/// Cilium's own MCS controller makes a global Service for each import. One without a selector has
/// no endpoints here to share.
fn is_empty_import(service: &Service) -> bool {
    service.is_derived
        && service.header.name().starts_with("derived-")
        && service.selector.is_empty()
}
