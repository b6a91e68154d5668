//! Linkerd's multicluster extension: a Service leaves its cluster when another cluster's Link
//! selects it. This follows the default selectors of `linkerd multicluster link-gen`.

use crate::base::{Code, Finding};
use crate::model::{Marker, MarkerKey, Match, Profile, Service};
use crate::policy::{
    ExportMarker, ExportReason, ImportNeed, MeshProfile, Request, Resolution, Resolver,
};

/// The service mirror tests nothing else, not even whether the Service is itself a mirror.
const SELECTED: [(MarkerKey, &[&str]); 2] = [
    (MarkerKey::LINKERD_EXPORTED, &["true", "remote-discovery"]),
    (MarkerKey::LINKERD_FEDERATED, &["member"]),
];

pub(super) struct Linkerd;

impl MeshProfile for Linkerd {
    fn opt_out<'a>(&self, service: &'a Service) -> Option<&'a Marker> {
        let label = service.owners_marker(MarkerKey::LINKERD_EXPORTED);
        label.filter(|_| selected(service).next().is_none())
    }

    fn asks_on_service<'a>(
        &self,
        _: &Resolver<'a>,
        service: &'a Service,
    ) -> Vec<(Match, Request<'a>)> {
        let request = |label| (Match::Yes, Request::Marker(service, label, Profile::Linkerd));
        selected(service).map(request).collect()
    }

    fn import_need(&self) -> Option<ImportNeed> {
        Some(ImportNeed::Unseen("a Link that selects the Service"))
    }

    fn marker(&self, _: &Resolver<'_>, resolution: &Resolution<'_>) -> Option<ExportMarker> {
        (resolution.request.is_none()
            && resolution.service.owners_marker(MarkerKey::LINKERD_EXPORTED).is_none())
        .then_some(ExportMarker::OnService(MarkerKey::LINKERD_EXPORTED))
    }

    fn cannot_export(&self, _: &Resolver<'_>, resolution: &Resolution<'_>) -> Option<Finding> {
        let header = &resolution.service.header;
        let label =
            self.opt_out(resolution.service).filter(|_| resolution.reason == ExportReason::Auto)?;
        let message =
            format!("policy exports {}, but its own {} keeps it local", header.id, label.key);
        let finding = header.finding(Code::ExportNotExpressible, message).at(label.span);
        Some(finding.with_help("remove that label, so that exportgate can write it"))
    }
}

fn selected(service: &Service) -> impl Iterator<Item = &Marker> {
    SELECTED.into_iter().filter_map(|(key, values)| {
        service.markers.get(key).filter(|label| values.contains(&&*label.value))
    })
}
