//! An exception to a guardrail: for which objects, from which limits, until when, and on whose word.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Guardrail;
use super::limits::{Limits, LimitsSpec};
use crate::base::{Fault, Node, Span, Spanned, Time, joined, on_one_line, quoted};
use crate::model::{Field, Scope, Selector};

#[derive(Clone, Debug)]
pub(crate) struct Exception {
    pub scope: Scope,
    /// The guardrail as it holds under this exception. None if it is lifted whole.
    pub remainder: Option<Guardrail>,
    /// The fields that its own `limits` has.
    pub replaced: Vec<Field>,
    pub until: Option<Spanned<Time>>,
    pub approved_by: Option<String>,
    pub reason: Option<String>,
    pub span: Span,
}

impl Exception {
    /// `guardrail` has no exceptions yet.
    pub(super) fn read(
        spec: ExceptionSpec,
        node: &Node<'_>,
        guardrail: &Guardrail,
    ) -> Result<Self, Vec<Fault>> {
        let scope = Scope {
            service: spec.service_selector,
            namespace: spec.namespace_selector,
            cluster: spec.cluster_selector,
        };
        if scope.is_empty() {
            let fault = Fault::new("the exception would lift the whole guardrail");
            return Err(vec![fault.help("give it a selector").at(node.span)]);
        }
        // To take a blank one for an absent one would lift more, or for longer, than was meant.
        let mut written = ["limits", "until"].into_iter().filter_map(|key| node.entry(&[key]));
        if let Some(blank) = written.find(|entry| entry.node.is_null()) {
            let fault = Fault::new(format!("`{}` is blank", blank.key));
            return Err(vec![fault.help("give it a value, or leave it out").at(blank.span())]);
        }
        let limits = spec.limits.map(|limits| Limits::read(limits, node)).transpose()?;
        let remainder =
            |own: Limits| Guardrail { limits: own.over(&guardrail.limits), ..guardrail.clone() };
        Ok(Self {
            scope,
            replaced: (Field::ALL.into_iter())
                .filter(|field| limits.as_ref().is_some_and(|it| it.span(*field).is_some()))
                .collect(),
            remainder: limits.map(remainder),
            until: spec.until.map(|value| Spanned { value, span: node.span_of(&["until"]) }),
            approved_by: spec.approved_by.as_deref().map(on_one_line),
            reason: spec.reason.as_deref().map(on_one_line),
            span: node.entries().first().map_or(node.span, |first| first.key_span),
        })
    }

    pub(crate) fn until(&self) -> Option<Time> {
        self.until.as_ref().map(|until| until.value)
    }

    pub(crate) fn has_lapsed(&self, now: Option<Time>) -> bool {
        self.until().is_some_and(|until| until.has_passed(now))
    }

    /// Its date, its approver and its reason, as they follow "an exception".
    pub(crate) fn terms(&self) -> String {
        let parts = [
            self.until().map(|until| format!(" until {until}")),
            self.approved_by.as_ref().map(|by| format!(" approved by {}", quoted(by))),
            self.reason.as_ref().map(|reason| format!(" for {}", quoted(reason))),
        ];
        joined(parts.into_iter().flatten(), ",")
    }
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("anyOf" = [
    {"required": ["serviceSelector"]},
    {"required": ["namespaceSelector"]},
    {"required": ["clusterSelector"]},
]))]
pub(super) struct ExceptionSpec {
    /// Selects Services by their own names and labels.
    service_selector: Selector,
    /// Selects the namespaces that the Services are in.
    namespace_selector: Selector,
    /// Selects the clusters that the Services are in.
    cluster_selector: Selector,
    /// Replaces the guardrail's limits on these fields. Without it, the whole guardrail is lifted.
    limits: Option<LimitsSpec>,
    /// When the exception lapses, such as `2027-01-31T00:00:00Z`.
    until: Option<Time>,
    /// Who approved it.
    approved_by: Option<String>,
    /// Why, such as the number of a ticket.
    reason: Option<String>,
}
