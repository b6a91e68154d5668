//! Istio with sidecars: every Service leaves its cluster, unless the caller's side keeps it local.

use crate::model::{AWS_EXPORT_GROUP, Match, Mode, Service, ServiceExport};
use crate::policy::{ExportMarker, MeshProfile, Resolution, Resolver};

pub(super) struct Istio;

impl MeshProfile for Istio {
    fn default_export(&self) -> (Mode, &'static str) {
        (Mode::Auto, "Istio exports every Service")
    }

    fn reads(&self, export: &ServiceExport) -> bool {
        export.header.id.group != AWS_EXPORT_GROUP
    }

    fn exports_as_written<'a>(&self, _: &Resolver<'a>, _: &'a Service) -> Match {
        Match::Yes
    }

    fn marker(&self, _: &Resolver<'_>, _: &Resolution<'_>) -> Option<ExportMarker> {
        None
    }

    fn uses_cluster_local(&self) -> bool {
        true
    }
}
