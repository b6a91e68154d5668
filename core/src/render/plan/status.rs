//! What the `status` of a policy, a guardrail or the ExportMesh has to tell.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use crate::analysis::check::ObjectChecks;
use crate::base::{Code, Finding, joined};
use crate::index::{Cluster, Suspensions};
use crate::load::ObjectKey;
use crate::model::{GROUP, Kind, ObjectHeader, ObjectId};
use crate::policy::{ExportReason, Resolution};

/// How many violations a status lists. It counts all of them.
const MAX_LISTED: usize = 50;
/// How many faults of an invalid object it tells.
const MAX_FAULTS: usize = 5;

const IN_EFFECT: &str = "InEffect";
const NOT_APPLIED: &str = "NotApplied";

/// How one rule stands to the cluster, as `exportgate controller` last found it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RuleStatus {
    /// `Accepted`: whether it is valid. `InEffect`: whether all that it calls for is done.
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

/// What keeps the plan from being carried out for some Services.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Failure {
    /// The namespace of those Services. Without one, they are all of the cluster's.
    pub namespace: Option<Arc<str>>,
    /// Their name, if there is only one.
    pub name: Option<Arc<str>>,
    /// The `reason` that the condition `InEffect` gets.
    pub reason: &'static str,
    /// Its `message`.
    pub cause: String,
}

impl Failure {
    /// A failure with these fields.
    pub fn new(
        namespace: Option<&str>,
        name: Option<&str>,
        reason: &'static str,
        cause: String,
    ) -> Self {
        Self { namespace: namespace.map(Arc::from), name: name.map(Arc::from), reason, cause }
    }
}

impl Condition {
    fn holding(r#type: &'static str, reason: &'static str) -> Self {
        Self { r#type, status: "True", reason, message: String::new() }
    }
}

impl RuleStatus {
    fn new() -> Self {
        let conditions = vec![
            Condition::holding("Accepted", "Valid"),
            Condition::holding(IN_EFFECT, "Followed"),
        ];
        Self { conditions, services: 0, violation_count: 0, violations: Vec::new() }
    }

    /// Whether the condition `InEffect` is true.
    pub fn is_in_effect(&self) -> bool {
        self.conditions.iter().any(|it| it.r#type == IN_EFFECT && it.status == "True")
    }

    /// Makes a condition false. It keeps its first cause, unless that is only `NotApplied`.
    fn deny(&mut self, r#type: &str, reason: &'static str, message: impl Display) {
        let gives_way = |it: &Condition| {
            it.status == "True" || it.reason == NOT_APPLIED && reason != NOT_APPLIED
        };
        if let Some(it) = self.conditions.iter_mut().find(|it| it.r#type == r#type && gives_way(it))
        {
            (it.status, it.reason, it.message) = ("False", reason, message.to_string());
        }
    }

    fn fail(&mut self, failure: Option<&Failure>) {
        if let Some(Failure { reason, cause, .. }) = failure {
            self.deny(IN_EFFECT, reason, cause);
        }
    }

    fn hold(&mut self, suspension: Option<&str>) {
        let Some(cause) = suspension else { return };
        let message = format_args!(
            "the controller widens nothing in its scope, and only does what valid guardrails call \
             for, since {cause}"
        );
        self.deny(IN_EFFECT, "Held", message);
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
pub(super) struct Statuses<'s, 'a> {
    cluster: &'a Cluster,
    suspensions: &'s Suspensions<'a>,
    /// By their namespace and name.
    failures: BTreeMap<[Option<&'s str>; 2], &'s Failure>,
    by_rule: BTreeMap<ObjectId, RuleStatus>,
}

impl<'s, 'a> Statuses<'s, 'a> {
    pub(super) fn new(
        cluster: &'a Cluster,
        suspensions: &'s Suspensions<'a>,
        failures: &'s [Failure],
    ) -> Self {
        let rules = cluster.rules();
        let policies = rules.policies.values().flatten().map(|rule| &rule.header);
        let guardrails = rules.guardrails.iter().map(|rule| &rule.header);
        let valid = policies.chain(guardrails).chain(rules.mesh.iter().map(|mesh| &mesh.header));
        let mut by_rule: BTreeMap<_, _> =
            valid.map(|it| (it.id.clone(), RuleStatus::new())).collect();
        for invalid in rules.invalid.iter().filter(|it| it.header.id.group == GROUP) {
            let faults = invalid.findings.iter().take(MAX_FAULTS).map(|finding| {
                let help = finding.help.as_ref().map(|help| format!(" ({help})"));
                format!("{}{}", finding.message, help.unwrap_or_default())
            });
            let status = by_rule.entry(invalid.header.id.clone()).or_insert_with(RuleStatus::new);
            status.deny("Accepted", "Invalid", joined(faults, "; "));
        }
        for (id, status) in &mut by_rule {
            // The ExportMesh tells of everything, so that one object shows whether all is well.
            let is_mesh = id.kind == Kind::ExportMesh;
            let suspension = match rules.scope_of(id) {
                Some(namespace) => {
                    suspensions.of_left_out(id).or_else(|| suspensions.on(namespace))
                }
                None if is_mesh => suspensions.any(),
                None => suspensions.cluster.as_deref(),
            };
            status.hold(suspension);
            status.fail(failures.first().filter(|_| is_mesh));
        }
        let failures =
            failures.iter().map(|it| ([it.namespace.as_deref(), it.name.as_deref()], it));
        Self { cluster, suspensions, failures: failures.collect(), by_rule }
    }

    pub(super) fn note_service(
        &mut self,
        checks: &ObjectChecks<'_, 'a>,
        resolution: &Resolution<'a>,
    ) {
        let (header, setter) = (&resolution.service.header, resolution.export.winner().object());
        let [namespace, name] = [header.namespace(), header.name()].map(Some);
        let failure = [[namespace, name], [namespace, None], [None, None]]
            .iter()
            .find_map(|scope| self.failures.get(scope).copied());
        let suspension = self.suspensions.on(header.namespace());
        // A guardrail that is known to cover the Service is followed during a suspension too.
        let policies = resolution.policies.iter().map(|policy| (&policy.header, suspension));
        let mut guardrails: Vec<_> = (resolution.guardrails.iter())
            .filter_map(|it| {
                Some((&it.in_force()?.header, suspension.filter(|_| !resolution.is_binding(*it))))
            })
            .collect();
        guardrails.dedup_by_key(|(rule, _)| &rule.id);
        let mesh = self.cluster.rules().mesh.iter().map(|mesh| (&mesh.header, None));
        for (rule, suspension) in policies.chain(guardrails).chain(mesh) {
            let Some(status) = self.by_rule.get_mut(&rule.id) else { continue };
            status.services += 1;
            status.hold(suspension);
            status.fail(failure);
        }
        // An import is never exported, so what departs from a policy there is its `exportTo`.
        let of_import = resolution.export_to.winner().object().filter(|_| resolution.is_import());
        self.note_findings(checks.service_and_exports(resolution), of_import.or(setter));
        if let Some(status) = setter.and_then(|policy| self.by_rule.get_mut(&policy.id))
            && status.is_in_effect()
            && resolution.export.winner().value == resolution.mode
            && matches!(resolution.reason, ExportReason::Never | ExportReason::NotRequested)
            && let Some(leak) = checks.leak(resolution)
        {
            status.deny(IN_EFFECT, NOT_APPLIED, leak);
        }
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
                if finding.code == Code::NotApplied {
                    status.deny(IN_EFFECT, NOT_APPLIED, &finding.message);
                }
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
            | Code::RouteForbidden
            | Code::NotApplied
            | Code::OutOfScope
    )
}
