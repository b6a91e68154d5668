//! The Multi-Cluster Services API: a Service leaves its cluster when it has a ServiceExport.

use crate::base::{Code, Finding};
use crate::model::ServiceExport;
use crate::policy::{
    ExportMarker, ExportReason, MeshProfile, Resolution, Resolver, why_unexportable,
};

pub(super) struct Mcs;

impl MeshProfile for Mcs {
    fn reads(&self, _: &ServiceExport) -> bool {
        true
    }

    fn marker(&self, _: &Resolver<'_>, resolution: &Resolution<'_>) -> Option<ExportMarker> {
        resolution.request.is_none().then_some(ExportMarker::ServiceExport)
    }

    fn cannot_export(
        &self,
        resolver: &Resolver<'_>,
        resolution: &Resolution<'_>,
    ) -> Option<Finding> {
        let is_ours_to_write =
            resolution.reason == ExportReason::Auto && resolution.request.is_none();
        let (group, service) = (resolver.rules.spec().export_group(), resolution.service);
        let cause =
            is_ours_to_write.then(|| why_unexportable(resolver.index, group, service))??;
        let message = format!("policy exports {}, but {cause}", service.header.id);
        let help = "export a plain ClusterIP Service with the same selector in its place";
        Some(service.header.finding(Code::ExportNotExpressible, message).with_help(help))
    }
}
