//! What the `status` of a policy, a guardrail or the ExportMesh has to tell.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use crate::analysis::check::ObjectChecks;
use crate::base::{Code, Finding, joined};
use crate::index::{Cluster, Suspensions};
use crate::load::ObjectKey;
use crate::model::{GROUP, Kind, ObjectHeader, ObjectId};
use crate::policy::Resolution;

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
    /// `faults` says why the rule is invalid, and `suspension` why its scope is left as it is.
    fn new(faults: Option<String>, suspension: Option<&str>) -> Self {
        let condition = |r#type, [yes, no]: [&'static str; 2], why_not: Option<String>| Condition {
            r#type,
            status: if why_not.is_none() { "True" } else { "False" },
            reason: if why_not.is_none() { yes } else { no },
            message: why_not.unwrap_or_default(),
        };
        let suspension = suspension
            .map(|cause| format!("the controller changes nothing in its scope, since {cause}"));
        let conditions = vec![
            condition("Accepted", ["Valid", "Invalid"], faults),
            condition("InEffect", ["Followed", "Held"], suspension),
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
    by_rule: BTreeMap<ObjectId, RuleStatus>,
}

impl<'a> Statuses<'a> {
    pub(super) fn new(cluster: &'a Cluster, suspensions: &Suspensions<'a>) -> Self {
        let rules = cluster.rules();
        let policies = rules.policies.values().flatten().map(|rule| &rule.header);
        let guardrails = rules.guardrails.iter().map(|rule| &rule.header);
        let valid = policies.chain(guardrails).chain(rules.mesh.iter().map(|mesh| &mesh.header));
        let invalid =
            rules.invalid.iter().filter(|it| it.header.id.group == GROUP).map(|invalid| {
                let faults = invalid.findings.iter().take(MAX_FAULTS).map(|finding| {
                    let help = finding.help.as_ref().map(|help| format!(" ({help})"));
                    format!("{}{}", finding.message, help.unwrap_or_default())
                });
                (&invalid.header, Some(joined(faults, "; ")))
            });
        let all = valid.map(|header| (header, None)).chain(invalid).map(|(header, faults)| {
            let suspension = rules
                .scope_of(&header.id)
                .map_or(suspensions.cluster.as_deref(), |home| suspensions.on(home));
            (header.id.clone(), RuleStatus::new(faults, suspension))
        });
        Self { cluster, by_rule: all.collect() }
    }

    pub(super) fn note_service(
        &mut self,
        checks: &ObjectChecks<'_, 'a>,
        resolution: &Resolution<'a>,
    ) {
        let policies = resolution.policies.iter().map(|policy| &policy.header);
        let guardrails = resolution.covering().map(|guardrail| &guardrail.header);
        let mesh = self.cluster.rules().mesh.iter().map(|mesh| &mesh.header);
        for rule in policies.chain(guardrails).chain(mesh) {
            self.by_rule.get_mut(&rule.id).into_iter().for_each(|status| status.services += 1);
        }
        self.note_findings(
            checks.service_and_exports(resolution),
            resolution.export.winner().object(),
        );
    }

    /// A violation is its guardrail's, or else that of `setter`, which set the Service's `export`.
    pub(super) fn note_findings(&mut self, findings: Vec<Finding>, setter: Option<&ObjectHeader>) {
        for finding in findings.into_iter().filter(is_violation) {
            let guardrail = finding.guardrail.clone().map(|name| ObjectId {
                kind: Kind::ExportGuardrail,
                group: GROUP,
                namespace: None,
                name,
            });
            let rule = guardrail.as_ref().or(setter.map(|header| &header.id));
            if let Some(status) = rule.and_then(|rule| self.by_rule.get_mut(rule)) {
                status.note(finding);
            }
        }
    }

    pub(super) fn finish(self) -> BTreeMap<ObjectKey, RuleStatus> {
        self.by_rule.into_iter().map(|(id, status)| (ObjectKey(id), status)).collect()
    }
}

fn is_violation(finding: &Finding) -> bool {
    matches!(
        finding.code,
        Code::ExportForbidden
            | Code::ExportToForbidden
            | Code::PublishingForbidden
            | Code::NotApplied
            | Code::OutOfScope
    )
}
