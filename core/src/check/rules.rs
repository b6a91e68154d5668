//! Findings on the rules themselves, which need no Service to show.

use std::collections::BTreeSet;

use crate::finding::{Code, Finding};
use crate::kinds::Settings;
use crate::object::Head;
use crate::rules::Rules;
use crate::text::{nearest, quoted};

impl Rules {
    /// Each policy's settings and each guardrail's limits.
    pub(super) fn all_settings(&self) -> impl Iterator<Item = (&Head, &Settings)> {
        let policies = self.policies.values().flatten().map(|rule| (&rule.head, &rule.settings));
        policies.chain(self.guardrails.iter().map(|rule| (&rule.head, &rule.limits)))
    }
}

pub(super) fn check(rules: &Rules) -> Vec<Finding> {
    let mut findings: Vec<_> = rules
        .all_settings()
        .flat_map(|(head, settings)| consumers(rules, head, settings))
        .collect();
    findings.extend(missing_mesh_config(rules));
    findings.extend(super::no_clusters(rules));
    findings.extend(rules.revision_warnings.iter().cloned());
    if let Some(config) = &rules.mesh_config {
        findings.extend(config.quirks.iter().chain(&rules.written_hosts.quirks).map(|quirk| {
            Finding::on(&config.head, Code::IstioQuirk, quirk.to_string()).detailed_by(quirk)
        }));
    }
    findings
}

fn consumers(rules: &Rules, head: &Head, settings: &Settings) -> Vec<Finding> {
    let Some(consumers) = &settings.consumers else { return Vec::new() };
    let book = &rules.spec().named_addresses;
    let names: BTreeSet<_> = consumers.value.address_names().collect();
    let unknown = names.into_iter().filter(|name| !book.contains_key(*name)).map(|name| {
        let message = format!("the address {} is unknown, so it matches nothing", quoted(name));
        Finding::on(head, Code::UnknownAddress, message).with_help(
            match nearest(name, book.keys().map(String::as_str)) {
                Some(near) => format!("did you mean {}?", quoted(near)),
                None => "add it to the ExportMesh's `namedAddresses`".to_owned(),
            },
        )
    });
    let unenforced = (rules.spec().filter.is_none() && !consumers.value.is_everyone()).then(|| {
        let message = format!("{} sets `consumers`, which only the Envoy filter enforces", head.id);
        Finding::on(head, Code::NotEnforced, message)
            .with_help("deploy the filter, and set `filter` in the ExportMesh")
    });
    unknown.chain(unenforced).map(|finding| finding.at(consumers.span)).collect()
}

/// A remote is not expected to have the MeshConfig, which is in its primary.
pub(crate) fn missing_mesh_config(rules: &Rules) -> Option<Finding> {
    let mesh = rules.mesh.as_ref().filter(|_| rules.mesh_config.is_none())?;
    let is_primary = mesh.spec.primary_of(&rules.cluster).is_none();
    let named = mesh.spec.mesh_config_of(&rules.cluster).filter(|_| is_primary)?;
    let is_invalid = rules.invalid.iter().any(|invalid| *invalid.head.name() == named.name);
    let message =
        format!("there is no ConfigMap `{}/{}` with a key `mesh`", named.namespace, named.name);
    (!is_invalid).then(|| {
        Finding::on(&mesh.head, Code::MissingMeshConfig, message)
            .at(mesh.config_span(&rules.cluster))
            .with_help("add it to the input: without it, decisions go by Istio's defaults")
    })
}
