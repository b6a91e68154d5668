//! What exportgate wants to have written for one Service.

use crate::base::Name;
use crate::index::Directory;
use crate::model::{Kind, ManagedMetadata};
use crate::policy::{ExportMarker, ExportReason, Resolution, Resolver};

#[derive(Debug)]
pub(crate) struct DesiredState<'a> {
    /// The API version of its managed ServiceExport, if it is to have one.
    pub export: Option<&'a str>,
    pub managed: ManagedMetadata,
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
        let global = (marker == Some(ExportMarker::GlobalLabel)).then(|| "true".into());
        Self {
            export: exports.then(|| rules.spec().export_api_version()),
            managed: ManagedMetadata {
                global,
                export_to: annotation(resolver, resolution, directory),
            },
        }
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
    let home = service.header.namespace();
    let decided = directory.names(&resolution.export_to_lists(), home);
    if decided == directory.names(&[rules.default_export_to(Kind::Service)], home) {
        return None;
    }
    let gateway = rules.gateway_namespace().filter(|_| resolution.reason.is_exported());
    Some(match decided {
        None => "*".into(),
        Some(names) if names.is_empty() => "~".into(),
        Some(names) => with_gateway(names, gateway).join(",").into(),
    })
}

/// An east-west gateway serves only what its own namespace sees.
fn with_gateway(mut names: Vec<Name>, gateway: Option<&Name>) -> Vec<Name> {
    if let Some(gateway) = gateway
        && let Err(position) = names.binary_search(gateway)
    {
        names.insert(position, gateway.clone());
    }
    names
}
