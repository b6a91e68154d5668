//! Requests for an export: whatever some system would act on, under every profile.
//!
//! Only the requests of the cluster's own profile change a decision. Guardrails see them all, and
//! also those that claim to be exportgate's own output.

use crate::base::{Name, Place, Span};
use crate::model::{
    Marker, MarkerKey, Match, Namespace, ObjectHeader, Profile, Service, ServiceExport,
};
use crate::policy::{Resolver, mesh_profile};

/// A request that a Service be exported.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Request<'a> {
    Export(&'a ServiceExport),
    /// The Service is in the global scope of an ambient mesh.
    GlobalScope(&'a Service),
    /// A label or an annotation, and the name of the mesh that acts on it.
    Marker(&'a Service, &'a Marker, Profile),
}

impl<'a> Request<'a> {
    /// The object on which it stands.
    pub(crate) fn header(self) -> &'a ObjectHeader {
        match self {
            Self::Export(export) => &export.header,
            Self::GlobalScope(service) | Self::Marker(service, ..) => &service.header,
        }
    }

    pub(crate) fn span(self) -> Span {
        self.marker().map_or(self.header().span, |marker| marker.span)
    }

    pub(crate) fn place(self) -> Place {
        self.header().place_of(self.span())
    }

    fn marker(self) -> Option<&'a Marker> {
        match self {
            Self::Export(_) => None,
            Self::GlobalScope(service) => service.markers.get(MarkerKey::ISTIO_GLOBAL),
            Self::Marker(_, marker, _) => Some(marker),
        }
    }

    /// What tells it from a Service's other requests: an API group, or the key of a marker.
    pub(crate) fn key(self) -> Name {
        match self {
            Self::Export(export) => export.header.id.group,
            Self::GlobalScope(_) => MarkerKey::ISTIO_GLOBAL.name(),
            Self::Marker(_, marker, _) => marker.key.name(),
        }
        .into()
    }

    /// Whether it has the marks of exportgate's own output.
    pub(crate) fn is_managed(self) -> bool {
        match self {
            Self::Export(export) => export.is_managed,
            Self::GlobalScope(service) | Self::Marker(service, ..) => {
                self.marker().is_some_and(|marker| service.owners_marker(marker.key).is_none())
            }
        }
    }

    pub(crate) fn in_words(self) -> String {
        match self {
            Self::Export(export) => format!("{} of `{}`", export.header.id, export.header.id.group),
            Self::GlobalScope(_) => "Istio's global scope".to_owned(),
            Self::Marker(_, marker, mesh) => format!("{mesh}'s {}", marker.key),
        }
    }

    /// How to take it back.
    pub(crate) fn remedy(self) -> String {
        match self {
            Self::Export(_) => "remove the ServiceExport".to_owned(),
            Self::GlobalScope(_) => "take the Service out of the global scope".to_owned(),
            Self::Marker(..) => format!("remove {}", self.in_words()),
        }
    }
}

impl<'a> Resolver<'a> {
    /// The requests that stand on the Service itself, for any mesh.
    pub(crate) fn requests_on(&self, service: &'a Service) -> Vec<Request<'a>> {
        let meshes = Profile::ALL.iter().map(|profile| mesh_profile(*profile));
        let asked = meshes.filter(|mesh| mesh.may_act(self.rules));
        let asked = asked.flat_map(|mesh| mesh.asks_on_service(self, service));
        asked.filter(|(asks, _)| *asks == Match::Yes).map(|(_, request)| request).collect()
    }

    /// Those, and its ServiceExports.
    pub(crate) fn all_requests(&self, service: &'a Service) -> Vec<Request<'a>> {
        let exports = self.objects.exports_of(service.header.name()).iter();
        exports.map(|export| Request::Export(export)).chain(self.requests_on(service)).collect()
    }

    /// Whether it is the cluster's own mesh that acts on a request.
    pub(crate) fn is_own(&self, request: Request<'_>) -> bool {
        match request {
            Request::Export(export) => self.profile().reads(export),
            Request::GlobalScope(_) => self.profile().has_waypoints(),
            Request::Marker(.., mesh) => mesh == self.rules.profile,
        }
    }
}

/// Whether a change to a Namespace lets some mesh act on the requests in it.
pub(crate) fn opens_namespace(old: &Namespace, new: &Namespace) -> bool {
    let mut meshes = Profile::ALL.iter().map(|profile| mesh_profile(*profile));
    meshes.any(|mesh| mesh.closing(old).is_some() && mesh.closing(new).is_none())
}
