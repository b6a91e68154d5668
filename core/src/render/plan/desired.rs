//! What exportgate wants to have written for one Service.

use crate::base::Name;
use crate::index::Directory;
use crate::model::{ExportTo, Kind, ManagedMetadata, Subject};
use crate::policy::{ExportMarker, ExportReason, Resolution, Resolver};

#[derive(Debug)]
pub(crate) struct DesiredState<'a> {
    /// The API version of its managed ServiceExport, if it is to have one.
    pub export: Option<&'a str>,
    pub managed: ManagedMetadata,
    /// Who sees a Service that has no annotation.
    default_export_to: &'a ExportTo,
}

impl<'a> DesiredState<'a> {
    pub(crate) fn of(
        resolver: &Resolver<'a>,
        resolution: &Resolution<'a>,
        directory: &Directory<'a>,
    ) -> Self {
        let rules = resolver.rules;
        let is_auto = resolution.reason == ExportReason::Auto;
        let marker = is_auto.then(|| resolver.profile().marker(resolver, resolution)).flatten();
        let exports = marker == Some(ExportMarker::ServiceExport);
        let markers = marker.into_iter().filter_map(|marker| match marker {
            ExportMarker::OnService(key) => Some((key, "true".into())),
            ExportMarker::ServiceExport => None,
        });
        Self {
            export: exports.then(|| rules.spec().export_api_version()),
            managed: ManagedMetadata {
                markers: markers.collect(),
                export_to: annotation(resolver, resolution, directory),
            },
            default_export_to: rules.default_export_to(Kind::Service),
        }
    }

    /// Whether to write the managed label and annotation exposes the Service to anyone new.
    pub(super) fn widens(&self, resolution: &Resolution<'a>) -> bool {
        let (service, default) = (resolution.service, self.default_export_to);
        let written = (self.managed.export_to.as_deref())
            .map(|names| ExportTo::as_istio_reads(&names.split(',').collect::<Vec<_>>()));
        let new = written.as_ref().unwrap_or(default);
        let old = service.managed_export_to.as_ref().map_or(default, |it| &it.value);
        let home = service.header.namespace();
        let mut seeing = new.names.iter().map(|name| &**name).chain(new.own.then_some(home));
        self.managed
            .markers
            .iter()
            .any(|(key, value)| service.managed.markers.get(key) != Some(value))
            || new.everyone && !old.everyone
            || seeing.any(|name| !old.accepts(Subject::namespace(name, None), home))
    }
}

/// The managed `exportTo`, for a Service that has none of its own and differs from the default.
fn annotation<'a>(
    resolver: &Resolver<'a>,
    resolution: &Resolution<'a>,
    directory: &Directory<'a>,
) -> Option<Box<str>> {
    let (rules, service) = (resolver.rules, resolution.service);
    if service.inline.export_to.is_some() {
        return None;
    }
    let (home, default) = (service.header.namespace(), rules.default_export_to(Kind::Service));
    if resolution.is_left_unannotated(default, directory) {
        return None;
    }
    let decided = directory.names(&resolution.export_to_lists(), home);
    if decided == directory.names(&[default], home) {
        return None;
    }
    let gateway = rules.gateway_namespace().filter(|_| resolution.reason.is_exported());
    Some(decided.map_or_else(|| "*".into(), |names| spelled(&with_gateway(names, gateway))))
}

/// An east-west gateway serves only what its own namespace sees.
pub(super) fn with_gateway(mut names: Vec<Name>, gateway: Option<&Name>) -> Vec<Name> {
    if let Some(gateway) = gateway.filter(|_| !names.is_empty())
        && let Err(position) = names.binary_search(gateway)
    {
        names.insert(position, gateway.clone());
    }
    names
}

/// The value of the annotation for these namespaces.
pub(super) fn spelled(names: &[Name]) -> Box<str> {
    if names.is_empty() { "~".into() } else { names.join(",").into() }
}
