//! What differs from one mesh to another. Each profile is one file, and no other code compares profiles.

mod ambient;
mod cilium;
mod istio;
mod linkerd;
mod mcs;

use crate::base::Finding;
use crate::index::Rules;
use crate::model::{Marker, MarkerKey, Match, Mode, Namespace, Profile, Service, ServiceExport};
use crate::policy::{Request, Resolution, Resolver};

/// What exportgate writes so that a mesh exports a Service.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ExportMarker {
    ServiceExport,
    /// This label or annotation, with the value `true`.
    OnService(MarkerKey),
}

/// What the caller's cluster must have to import a Service.
#[derive(Clone, Copy, Debug)]
pub(crate) enum ImportNeed {
    /// A Service of the same name that passes this test, which the words describe.
    Copy(fn(&Service) -> bool, &'static str),
    /// Something that the input never shows, in words.
    Unseen(&'static str),
}

/// How one mesh exports Services. The provided methods are those of a mesh that exports on request.
pub(crate) trait MeshProfile {
    /// The export mode of a Service for which nothing sets one, and why.
    fn default_export(&self) -> (Mode, &'static str) {
        (Mode::Manual, "export on request")
    }

    /// The mesh's own marker by which the owner keeps this Service in.
    fn opt_out<'a>(&self, _: &'a Service) -> Option<&'a Marker> {
        None
    }

    /// The marker by which the mesh exports nothing from a namespace.
    fn closing<'a>(&self, _: &'a Namespace) -> Option<&'a Marker> {
        None
    }

    /// Whether the mesh takes this ServiceExport for a request.
    fn reads(&self, _: &ServiceExport) -> bool {
        false
    }

    /// Whether the mesh may be at work in a cluster, whatever the profile is.
    fn may_act(&self, _: &Rules) -> bool {
        true
    }

    /// What the Service itself asks the mesh for, whoever wrote that there.
    fn asks_on_service<'a>(&self, _: &Resolver<'a>, _: &'a Service) -> Vec<(Match, Request<'a>)> {
        Vec::new()
    }

    /// Whether the owner requests the export, and how. What exportgate wrote is no request.
    fn request<'a>(
        &self,
        resolver: &Resolver<'a>,
        service: &'a Service,
    ) -> (Match, Option<Request<'a>>) {
        let exports = resolver.objects.owners_exports(service.header.name());
        let exports = exports.filter(|export| self.reads(export)).map(Request::Export);
        let markers = self.asks_on_service(resolver, service).into_iter().map(|(_, it)| it);
        let request = exports.chain(markers).find(|request| !request.is_managed());
        (Match::of(Some(request.is_some())), request)
    }

    /// Whether the mesh exports the Service as the objects stand, whoever wrote them.
    fn exports_as_written<'a>(&self, resolver: &Resolver<'a>, service: &'a Service) -> Match {
        let mut exports = resolver.objects.exports_of(service.header.name()).iter();
        let is_asked = exports.any(|export| self.reads(export))
            || !self.asks_on_service(resolver, service).is_empty();
        Match::of(Some(is_asked))
    }

    /// None for Istio and for MCS, whose imports `reach` follows itself.
    fn import_need(&self) -> Option<ImportNeed> {
        None
    }

    /// What to write for a Service whose mode is `Auto`.
    fn marker(&self, _: &Resolver<'_>, _: &Resolution<'_>) -> Option<ExportMarker>;

    /// Says so if a Service is meant to be exported, and nothing that exportgate writes can do that.
    fn cannot_export(&self, _: &Resolver<'_>, _: &Resolution<'_>) -> Option<Finding> {
        None
    }

    /// Whether only the MeshConfig's cluster-local hosts keep endpoints from other clusters.
    fn uses_cluster_local(&self) -> bool {
        false
    }

    /// Whether Istio carries calls between clusters.
    fn is_istio(&self) -> bool {
        self.uses_cluster_local() || self.has_waypoints()
    }

    /// Whether calls pass waypoints, in place of sidecars and a gateway that passes TLS through.
    fn has_waypoints(&self) -> bool {
        false
    }
}

pub(crate) fn mesh_profile(profile: Profile) -> &'static dyn MeshProfile {
    match profile {
        Profile::Mcs => &mcs::Mcs,
        Profile::Istio => &istio::Istio,
        Profile::IstioAmbient => &ambient::Ambient,
        Profile::Cilium => &cilium::Cilium,
        Profile::Linkerd => &linkerd::Linkerd,
    }
}
