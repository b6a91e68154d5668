//! While a rule is invalid, nobody knows what it would forbid. So nothing more is exposed in its scope.

use super::judge::Remark;
use super::related::written;
use super::review::Write;
use crate::index::{Cluster, Directory};
use crate::model::{ExportTo, Kind, Match, Object, Profile, Provider, PublishingType};
use crate::policy::{MeshProfile, mesh_profile};

pub(super) fn check(
    before: &Cluster,
    write: &Write<'_>,
    why_suspended: Option<&str>,
) -> Option<Remark> {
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
    let mut possible = Profile::ALL.iter().filter(|it| !is_profile_known || **it == rules.profile);
    let action = if possible.any(|profile| is_new_request(before, write, mesh_profile(*profile))) {
        "asks for an export"
    } else if is_widened(before, write) {
        "widens its `exportTo`"
    } else if (why_suspended.is_some() || may_limit_publishing(before))
        && is_newly_published(before, write)
    {
        "is published in a new way"
    } else {
        return None;
    };
    let text = format!(
        "{} {action}, which is refused because {cause} (help: have that fixed, and try again)",
        write.id()
    );
    Some(Remark::new(super::response::RULES_IN_DOUBT, &text))
}

fn is_new_request(before: &Cluster, write: &Write<'_>, profile: &dyn MeshProfile) -> bool {
    let namespace = before.namespace(write.id().home());
    let asks = |service| profile.asks_on_service(before.rules(), namespace, service).0 != Match::No;
    match (&write.old, &write.new) {
        (old, Object::Export(_)) if profile.reads_service_exports() => {
            !matches!(old, Some(Object::Export(_))) || write.takes_over_an_export()
        }
        (old, Object::Service(new)) => {
            asks(new) && !matches!(old, Some(Object::Service(old)) if asks(old))
        }
        _ => false,
    }
}

fn may_limit_publishing(cluster: &Cluster) -> bool {
    let rules = cluster.rules();
    rules.invalid.iter().any(|rule| match rule.header.id.kind {
        Kind::ExportGuardrail => true,
        // It names the provider.
        Kind::ExportMesh => rules.guardrails.iter().any(|rule| rule.publishing_types().is_some()),
        _ => false,
    })
}

/// A ClusterIP and an ExternalName let nothing into the cluster, so they need not wait.
fn is_newly_published(before: &Cluster, write: &Write<'_>) -> bool {
    let known = before.rules().load_balancer_provider();
    let mut possible =
        Provider::ALL.into_iter().filter(|it| known.is_none_or(|known| known == *it));
    possible.any(|provider| {
        let publishing_types = |object: Option<&Object>| match object {
            Some(Object::Service(it)) => {
                it.publishing_types(Some(provider)).map(|published_as| published_as.value).collect()
            }
            _ => Vec::new(),
        };
        let old = publishing_types(write.old.as_ref());
        let is_new = |published_as: &PublishingType| {
            *published_as != PublishingType::ExternalName
                && !old.iter().any(|had| had.includes(*published_as))
        };
        publishing_types(Some(&write.new))
            .iter()
            .filter(|published_as| **published_as != PublishingType::ClusterIP)
            .any(is_new)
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
