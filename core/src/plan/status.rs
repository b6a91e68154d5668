//! What the `status` of a policy, a guardrail or the ExportMesh has to tell.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use super::hold::Holds;
use crate::ObjectKey;
use crate::check::ObjectChecks;
use crate::cluster::Cluster;
use crate::directory::Directory;
use crate::finding::{Code, Finding};
use crate::kinds::Guardrail;
use crate::manifest::GROUP;
use crate::object::{Head, Kind, ObjectId};
use crate::resolve::{Resolution, Resolver, Setter};
use crate::text::joined;

/// How many violations a status lists. It counts all of them.
const MAX_LISTED: usize = 50;
/// How many faults of an invalid object it tells.
const MAX_FAULTS: usize = 5;

/// How one rule stands to the cluster, as `exportgate controller` last found it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RuleStatus {
    /// `Accepted`: whether it is valid. `InEffect`: whether the controller acts on it.
    pub conditions: Vec<Condition>,
    /// How many Services it covers.
    pub services: usize,
    /// How many violations of it there are.
    pub violation_count: usize,
    /// The first 50 of them.
    pub violations: Vec<Violation>,
}

/// One of Kubernetes's conditions, but for its times.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Condition {
    /// What it is about.
    pub r#type: &'static str,
    /// `True` or `False`.
    pub status: &'static str,
    /// Why, in a word.
    pub reason: &'static str,
    /// Why, in full.
    pub message: String,
}

/// An object that departs from a rule.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Violation {
    /// The object's kind.
    pub kind: Arc<str>,
    /// The object's namespace.
    pub namespace: Arc<str>,
    /// The object's name.
    pub name: Arc<str>,
    /// The code of the finding.
    #[schemars(with = "String")]
    pub code: Code,
    /// The finding.
    pub message: String,
}

impl RuleStatus {
    /// `faults` says why the rule is invalid, and `hold` why its scope is left as it is.
    fn new(faults: Option<String>, hold: Option<&str>) -> Self {
        let condition = |r#type, [yes, no]: [&'static str; 2], why_not: Option<String>| Condition {
            r#type,
            status: if why_not.is_none() { "True" } else { "False" },
            reason: if why_not.is_none() { yes } else { no },
            message: why_not.unwrap_or_default(),
        };
        let hold = hold.map(|cause| format!("nothing in its scope is changed, since {cause}"));
        let conditions = vec![
            condition("Accepted", ["Valid", "Invalid"], faults),
            condition("InEffect", ["Followed", "Held"], hold),
        ];
        Self { conditions, services: 0, violation_count: 0, violations: Vec::new() }
    }

    fn note(&mut self, Finding { kind, namespace, name, code, message, .. }: Finding) {
        self.violation_count += 1;
        if self.violations.len() < MAX_LISTED {
            let [kind, namespace, name] = [kind, namespace, name].map(Option::unwrap_or_default);
            self.violations.push(Violation { kind, namespace, name, code, message });
        }
    }
}

/// Gathers the status of each rule during a survey.
pub(super) struct Statuses<'a> {
    cluster: &'a Cluster,
    by_rule: BTreeMap<&'a ObjectId, RuleStatus>,
}

impl<'a> Statuses<'a> {
    pub(super) fn new(cluster: &'a Cluster, holds: &Holds<'a>) -> Self {
        let rules = cluster.rules();
        let policies = rules.policies.values().flatten().map(|rule| &rule.head);
        let guardrails = rules.guardrails.iter().map(|rule| &rule.head);
        let valid = policies.chain(guardrails).chain(rules.mesh.iter().map(|mesh| &mesh.head));
        let invalid = rules.invalid.iter().filter(|it| it.head.id.group == GROUP).map(|invalid| {
            let faults = invalid.findings.iter().take(MAX_FAULTS).map(|finding| {
                let help = finding.help.as_ref().map(|help| format!(" ({help})"));
                format!("{}{}", finding.message, help.unwrap_or_default())
            });
            (&invalid.head, Some(joined(faults, "; ")))
        });
        let all = valid.map(|head| (head, None)).chain(invalid).map(|(head, faults)| {
            let is_local = head.id.kind == Kind::ServiceExportPolicy
                && head.namespace() != &*rules.root_namespace;
            let hold = if is_local { holds.on(head.namespace()) } else { holds.cluster.as_deref() };
            (&head.id, RuleStatus::new(faults, hold))
        });
        Self { cluster, by_rule: all.collect() }
    }

    pub(super) fn count(&mut self, resolution: &Resolution<'a>) {
        let policies = resolution.policies.iter().map(|policy| &policy.head);
        let guardrails = resolution.covering().map(|guardrail| &guardrail.head);
        let mesh = self.cluster.rules().mesh.iter().map(|mesh| &mesh.head);
        for rule in policies.chain(guardrails).chain(mesh) {
            self.by_rule.entry(&rule.id).and_modify(|status| status.services += 1);
        }
    }

    /// Finds the violations in one namespace. Those of a guardrail are the findings that it adds.
    pub(super) fn audit(&mut self, resolver: &Resolver<'a>, directory: &Directory<'a>) {
        let mut of_policies = Vec::new();
        let checks = ObjectChecks::new(resolver, directory);
        for mut resolution in resolver.resolve_all() {
            resolution.guardrails.clear();
            let findings = checks.service_and_exports(&resolution);
            for finding in findings.into_iter().filter(is_violation) {
                if let Setter::Policy(policy) = resolution.export.winner().setter {
                    self.note(&policy.head, finding.clone());
                }
                of_policies.push(finding);
            }
        }
        for guardrail in &resolver.guardrails {
            let findings = findings_with(guardrail, resolver, directory).into_iter();
            for finding in findings.filter(|it| is_violation(it) && !of_policies.contains(it)) {
                self.note(&guardrail.head, finding);
            }
        }
    }

    fn note(&mut self, rule: &Head, finding: Finding) {
        if let Some(status) = self.by_rule.get_mut(&rule.id) {
            status.note(finding);
        }
    }

    pub(super) fn finish(self) -> BTreeMap<ObjectKey, RuleStatus> {
        self.by_rule.into_iter().map(|(id, status)| (ObjectKey(id.clone()), status)).collect()
    }
}

fn is_violation(finding: &Finding) -> bool {
    use Code::{ExportForbidden, ExportToForbidden, NotApplied, OutOfScope};
    matches!(finding.code, ExportForbidden | ExportToForbidden | NotApplied | OutOfScope)
}

/// The findings on a namespace's objects when `guardrail` is the only one that they are held to.
fn findings_with<'a>(
    guardrail: &'a Guardrail,
    resolver: &Resolver<'a>,
    directory: &Directory<'a>,
) -> Vec<Finding> {
    let (space, mut narrowed) = (resolver.space, resolver.clone());
    narrowed.guardrails = vec![guardrail];
    let checks = ObjectChecks::new(&narrowed, directory);
    let mut findings = Vec::new();
    for service in space.services.values() {
        if narrowed.coverage(Kind::Service, service.subject()).any(|(_, how)| how.applies()) {
            let mut resolution = resolver.resolve(service);
            resolution.guardrails.retain(|(other, _)| std::ptr::eq(*other, guardrail));
            findings.extend(checks.service_and_exports(&resolution));
        }
    }
    let orphans = space.exports.iter().filter(|(name, _)| !space.services.contains_key(*name));
    findings
        .extend(orphans.flat_map(|(_, all)| all).flat_map(|export| checks.export(export, None)));
    findings.extend(space.networking.values().flat_map(|object| checks.networking(object)));
    findings
}
