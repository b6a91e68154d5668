//! While a rule is invalid, nobody knows what it would forbid. So nothing more is exposed in its scope.

use super::excerpt::written;
use super::judge::Remark;
use super::review::Write;
use crate::cluster::Cluster;
use crate::directory::Directory;
use crate::istio::MeshConfig;
use crate::kinds::{Profile, Service};
use crate::object::{Kind, Object};
use crate::publishing::{Provider, Way};
use crate::rule::{Audience, Match};

pub(super) fn check(before: &Cluster, write: &Write<'_>, doubt: Option<&str>) -> Option<Remark> {
    let rules = before.rules();
    let is_in_scope = |rule| rules.scope_of(rule).is_none_or(|namespace| namespace == write.home());
    let invalid = rules.invalid.iter().find(|rule| is_in_scope(&rule.head.id));
    let cause = match (doubt, invalid) {
        (Some(doubt), _) => doubt.to_owned(),
        (None, Some(invalid)) => invalid.findings.first()?.message.clone(),
        (None, None) => return None,
    };
    // The profile comes from the ExportMesh and the MeshConfig.
    let settles_profile = |kind| !matches!(kind, Kind::ExportGuardrail | Kind::ServiceExportPolicy);
    let is_profile_known =
        doubt.is_none() && !rules.invalid.iter().any(|rule| settles_profile(rule.head.id.kind));
    let profile = is_profile_known.then_some(rules.profile);
    let deed = if is_new_request(before, write, profile) {
        "asks for an export"
    } else if is_widened(before, write) {
        "widens its `exportTo`"
    } else if (doubt.is_some() || may_limit_publishing(before)) && is_newly_published(before, write)
    {
        "is published in a new way"
    } else {
        return None;
    };
    let text = format!(
        "{} {deed}, which has to wait while the rules are in doubt: {cause} \
         (help: have that mended, and try again)",
        write.id()
    );
    Some(Remark::new(super::response::RULES_IN_DOUBT, &text))
}

fn is_new_request(before: &Cluster, write: &Write<'_>, profile: Option<Profile>) -> bool {
    let is_global = |service: &Service| {
        let (config, labels) = (before.rules().mesh_config.as_deref(), service.labels_as_written());
        MeshConfig::asks_to_be_global(config, before.namespace(write.home()), &labels) != Match::No
    };
    match (&write.old, &write.new) {
        (old, Object::Export(_)) if profile != Some(Profile::IstioAmbient) => {
            !matches!(old, Some(Object::Export(_))) || write.takes_over_an_export()
        }
        (old, Object::Service(new)) if profile.is_none_or(|p| p == Profile::IstioAmbient) => {
            is_global(new) && !matches!(old, Some(Object::Service(old)) if is_global(old))
        }
        _ => false,
    }
}

fn may_limit_publishing(cluster: &Cluster) -> bool {
    let rules = cluster.rules();
    rules.invalid.iter().any(|rule| match rule.head.id.kind {
        Kind::ExportGuardrail => true,
        // It names the provider.
        Kind::ExportMesh => rules.guardrails.iter().any(|rule| rule.ways().is_some()),
        _ => false,
    })
}

/// A ClusterIP and an ExternalName let nothing into the cluster, so they need not wait.
fn is_newly_published(before: &Cluster, write: &Write<'_>) -> bool {
    let known = before.rules().load_balancer_provider();
    let mut possible =
        Provider::ALL.into_iter().filter(|it| known.is_none_or(|known| known == *it));
    possible.any(|provider| {
        let ways = |object: Option<&Object>| match object {
            Some(Object::Service(it)) => it.ways(Some(provider)).map(|way| way.value).collect(),
            _ => Vec::new(),
        };
        let old = ways(write.old.as_ref());
        let is_new =
            |way: &Way| *way != Way::ExternalName && !old.iter().any(|had| had.includes(*way));
        ways(Some(&write.new)).iter().filter(|way| **way != Way::ClusterIP).any(is_new)
    })
}

/// A first annotation is held against `.`, since it would escape the limits that the controller
/// puts on a Service without one. Removing an annotation leaves Istio's default.
fn is_widened(before: &Cluster, write: &Write<'_>) -> bool {
    if !matches!(write.new, Object::Service(_) | Object::Namespace(_)) {
        return false;
    }
    let (old, new) = match (write.old.as_ref().and_then(written), written(&write.new)) {
        (None, None) => return false,
        (old, new) => (
            old.unwrap_or(Audience::private()),
            new.unwrap_or(before.rules().default_export_to(Kind::Service)),
        ),
    };
    !Directory::new(before).beyond(new, old, write.home()).is_empty()
}
