//! The changes for a Service in a suspended scope: what stands, less what valid guardrails forbid.

use std::collections::BTreeMap;

use super::change::in_words;
use super::desired::{spelled, with_gateway};
use super::{Action, Change, Outcome, Patch};
use crate::base::listed;
use crate::index::{Directory, Suspensions};
use crate::model::{ExportTo, Guardrail, ManagedMetadata, Mode};
use crate::policy::{Resolution, Resolver};

pub(super) fn changes<'a>(
    resolver: &Resolver<'a>,
    resolution: &Resolution<'a>,
    directory: &Directory<'a>,
    suspensions: &Suspensions<'a>,
) -> Vec<Change> {
    let (service, header) = (resolution.service, &resolution.service.header);
    // What exportgate wrote is no request, so `Manual` forbids it too.
    let withdrawn = (resolution.binding().find(|rule| rule.export_limit() < Mode::Auto))
        .map(|rule| format!("withdrawn, since {}", rule.export_limit_in_words()));
    let managed = resolver.objects.exports_of(header.name()).iter().filter(|it| it.is_managed);
    let deletions = managed.filter_map(|export| {
        let action = Action::DeleteExport { group: export.header.id.group };
        Some(Change::new(header, action, Outcome::Withdrawn, withdrawn.as_ref()?))
    });

    let narrower = narrower_export_to(resolver, resolution, directory, suspensions);
    let of_label = withdrawn.clone().filter(|_| !service.managed.markers.is_empty());
    let of_annotation = narrower.as_deref().map(|export_to| {
        let rules = listed(limiting(resolution).map(|(rule, _)| rule.header.name()));
        format!("visible to {}, within guardrail {rules}", in_words(export_to))
    });
    let outcome = if of_label.is_some() { Outcome::Withdrawn } else { Outcome::VisibilityChanged };
    let message = of_label.into_iter().chain(of_annotation).reduce(|a, b| format!("{a}; {b}"));
    let patch = message.map(|message| {
        let desired = ManagedMetadata {
            markers: if withdrawn.is_none() {
                service.managed.markers.clone()
            } else {
                BTreeMap::new()
            },
            export_to: narrower.or_else(|| service.managed.export_to.clone()),
        };
        Change::new(
            header,
            Action::PatchService(Patch::between(service, &desired)),
            outcome,
            &message,
        )
    });
    deletions.chain(patch).collect()
}

fn limiting<'a>(
    resolution: &Resolution<'a>,
) -> impl Iterator<Item = (&'a Guardrail, &'a ExportTo)> {
    resolution
        .binding()
        .filter_map(|rule| Some((rule, &*rule.limits.inherited.export_to.as_ref()?.value)))
}

/// The managed annotation that the guardrails leave, unless the Service has no more than that.
fn narrower_export_to<'a>(
    resolver: &Resolver<'a>,
    resolution: &Resolution<'a>,
    directory: &Directory<'a>,
    suspensions: &Suspensions<'a>,
) -> Option<Box<str>> {
    let (service, home) = (resolution.service, resolution.service.header.namespace());
    let limits = limiting(resolution).map(|(_, limit)| limit);
    let mut lists: Vec<_> = limits.filter(|limit| !limit.everyone).collect();
    if lists.is_empty() || service.inline.export_to.is_some() {
        return None;
    }
    let (now, gateway) = if let Some(written) = &service.managed_export_to {
        let stays_exported = resolver.keeping_in(resolution, suspensions).is_none();
        (Some(&*written.value), suspensions.gateway_namespace.filter(|_| stays_exported))
    } else {
        let gateway = resolver.rules.gateway_namespace();
        (suspensions.default_export_to, gateway.filter(|_| resolution.reason.is_exported()))
    };
    // Where nobody knows who sees the Service now, only its own namespace is sure to.
    let is_missing = suspensions.is_mesh_config_missing && service.managed_export_to.is_none();
    let at_most =
        now.unwrap_or(if is_missing { ExportTo::everyone() } else { ExportTo::private() });
    lists.push(at_most);
    let gateway = gateway.filter(|name| at_most.accepts(resolver.index.namespace(name), home));
    let left = with_gateway(directory.names(&lists, home)?, gateway);
    let is_unchanged = now
        .filter(|_| !is_missing)
        .and_then(|now| directory.names(&[now], home))
        .is_some_and(|it| it == left);
    (!is_unchanged).then(|| spelled(&left))
}
