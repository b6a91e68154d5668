//! While a rule is invalid, nobody knows what it would forbid. So nothing more is exposed in its scope.

use std::collections::BTreeSet;

use super::entry_points::may_lead_further;
use super::judge::Remark;
use super::related::written;
use super::review::Write;
use crate::index::{Cluster, Directory};
use crate::model::{ExportTo, Field, Kind, Object, Profile, Provider, PublishingType};
use crate::policy::{Resolver, mesh_profile};

pub(super) fn check(
    before: &Cluster,
    write: &Write<'_>,
    why_suspended: Option<&str>,
) -> Option<Remark> {
    if write.is_deletion {
        return None;
    }
    let rules = before.rules();
    let is_in_scope =
        |rule| rules.scope_of(rule).is_none_or(|namespace| namespace == write.id().home());
    let invalid = rules.invalid.iter().find(|rule| is_in_scope(&rule.header.id));
    let cause = match (why_suspended, invalid) {
        (Some(why_suspended), _) => why_suspended.to_owned(),
        (None, Some(invalid)) => invalid.findings.first()?.message.clone(),
        (None, None) => return None,
    };
    let is_profile_known = why_suspended.is_none() && !rules.has_invalid_setup();
    let may_limit = |field| why_suspended.is_some() || may_limit(before, field);
    let action = if is_new_request(before, write, is_profile_known) {
        "asks for an export"
    } else if is_widened(before, write) {
        "widens its `exportTo`"
    } else if may_limit(Field::Publishing) && is_newly_published(before, write) {
        "is published in a new way"
    } else if may_limit(Field::Routes) && may_lead_further(before, write) {
        "may lead from an entry point to another Service"
    } else {
        return None;
    };
    let text = format!(
        "{} {action}, which is refused because {cause} (help: have that fixed, and try again)",
        write.id()
    );
    Some(Remark::new(super::response::RULES_IN_DOUBT, &text))
}

fn is_new_request(before: &Cluster, write: &Write<'_>, is_profile_known: bool) -> bool {
    match (&write.old, &write.new) {
        (Some(Object::Export(old)), Object::Export(new)) => {
            old.service != new.service || write.takes_over_an_export()
        }
        (_, Object::Export(_)) => true,
        // Only a marker asks by itself, but the scopes of an ambient mesh can take any label.
        (old, Object::Service(new))
            if !new.markers.is_empty() || before.rules().mesh_config.is_some() =>
        {
            let resolver = Resolver::new(before, write.id().home());
            let asks = |service| {
                let meshes = Profile::ALL.iter().map(|profile| mesh_profile(*profile));
                let meshes =
                    meshes.filter(|mesh| !is_profile_known || mesh.may_act(resolver.rules));
                let asked = meshes.flat_map(|mesh| mesh.asks_on_service(&resolver, service));
                asked.map(|(_, request)| request.key()).collect::<BTreeSet<_>>()
            };
            let had =
                if let Some(Object::Service(old)) = old { asks(old) } else { BTreeSet::new() };
            !asks(new).is_subset(&had)
        }
        _ => write.opens_namespace(),
    }
}

fn may_limit(cluster: &Cluster, field: Field) -> bool {
    let rules = cluster.rules();
    rules.invalid.iter().any(|rule| match rule.header.id.kind {
        Kind::ExportGuardrail => true,
        // It names the provider, and the labels that guardrails select clusters by.
        Kind::ExportMesh => rules.limits(field),
        _ => false,
    })
}

/// A ClusterIP and an ExternalName let nothing into the cluster, so they need not wait.
fn is_newly_published(before: &Cluster, write: &Write<'_>) -> bool {
    let known = before.rules().load_balancer_provider();
    let mut possible =
        Provider::ALL.into_iter().filter(|it| known.is_none_or(|known| known == *it));
    possible.any(|provider| {
        let publishing_types = |object: Option<&Object>| {
            let service = match object {
                Some(Object::Service(service)) => Some(&**service),
                Some(Object::Gateway(gateway)) => gateway.service.as_deref(),
                _ => None,
            };
            let ways = service.into_iter().flat_map(|it| it.publishing_types(Some(provider)));
            ways.map(|way| way.value).collect::<Vec<_>>()
        };
        let old = publishing_types(write.old.as_ref());
        let is_new =
            |way: PublishingType| way.is_from_outside() && !old.iter().any(|had| had.includes(way));
        publishing_types(Some(&write.new)).into_iter().any(is_new)
    })
}

/// An owner's first annotation is compared with `.`, since it would escape the limits that the
/// controller puts on a Service without one. A managed one stays within the controller's reach.
fn is_widened(before: &Cluster, write: &Write<'_>) -> bool {
    let default = before.rules().default_export_to(Kind::Service);
    let without_one = match &write.new {
        Object::Service(service) if service.managed_export_to.is_some() => default,
        Object::Service(_) | Object::Namespace(_) => ExportTo::private(),
        _ => return false,
    };
    let (old, new) = match (write.old.as_ref().and_then(written), written(&write.new)) {
        (None, None) => return false,
        (old, new) => (old.unwrap_or(without_one), new.unwrap_or(default)),
    };
    !Directory::new(before).beyond(new, old, write.id().home()).is_empty()
}
