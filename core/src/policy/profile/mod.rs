//! What differs from one mesh to another. Each profile is one file, and no other code compares profiles.

mod ambient;
mod istio;
mod mcs;

use crate::base::{Finding, Span};
use crate::index::Rules;
use crate::model::{Match, Mode, Profile, Service, ServiceExport, Subject};
use crate::policy::{Resolution, Resolver};

/// An owner's request that a Service be exported.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Request<'a> {
    Export(&'a ServiceExport),
    /// Under the ambient profile: the Service is in the global scope.
    GlobalScope,
}

/// What exportgate writes so that a mesh exports a Service.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ExportMarker {
    ServiceExport,
    /// The label `istio.io/global: "true"`.
    GlobalLabel,
}

/// How one mesh exports Services. The provided methods are those of a mesh that reads ServiceExports.
pub(crate) trait MeshProfile {
    /// The export mode of a Service for which nothing sets one, and why.
    fn default_export(&self) -> (Mode, &'static str) {
        (Mode::Manual, "export on request")
    }

    /// The mesh's own label by which the owner keeps this Service in, and where it stands.
    fn opt_out(&self, _: &Service) -> Option<(&'static str, Span)> {
        None
    }

    /// Whether the mesh takes a ServiceExport for a request.
    fn reads_service_exports(&self) -> bool {
        true
    }

    /// Whether the owner requests the export, and how. What exportgate wrote is no request.
    fn request<'a>(
        &self,
        resolver: &Resolver<'a>,
        service: &Service,
    ) -> (Match, Option<Request<'a>>) {
        let export = resolver.objects.owners_exports(service.header.name()).next();
        (Match::of(Some(export.is_some())), export.map(Request::Export))
    }

    /// Whether the Service itself asks the mesh for an export, whoever wrote that there, and where.
    fn asks_on_service(&self, _: &Rules, _namespace: Subject<'_>, _: &Service) -> (Match, Span) {
        (Match::No, Span::default())
    }

    /// Whether the mesh exports the Service as the objects stand, whoever wrote them.
    fn exports_as_written(&self, resolver: &Resolver<'_>, service: &Service) -> Match {
        Match::of(Some(!resolver.objects.exports_of(service.header.name()).is_empty()))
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
    }
}
