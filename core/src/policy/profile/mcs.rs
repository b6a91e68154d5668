//! The Multi-Cluster Services API: a Service leaves its cluster when it has a ServiceExport.

use crate::policy::{ExportMarker, MeshProfile, Resolution, Resolver};

pub(super) struct Mcs;

impl MeshProfile for Mcs {
    fn marker(&self, _: &Resolver<'_>, resolution: &Resolution<'_>) -> Option<ExportMarker> {
        resolution.request.is_none().then_some(ExportMarker::ServiceExport)
    }
}
