//! An exception to a guardrail, as answers tell of it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::base::{Place, Time};
use crate::model::{Coverage, Field};

/// An exception to a guardrail.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct GuardrailException {
    /// The guardrail's name.
    pub guardrail: Arc<str>,
    /// When it lapses, if it ever does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Time>,
    /// Who approved it, as the guardrail says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approved_by: Option<String>,
    /// Why.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Where it is written.
    #[serde(flatten)]
    pub place: Place,
}

impl GuardrailException {
    /// The exception that decides, if it lifts or replaces the guardrail's limit on `field`.
    pub(crate) fn on(field: Field, coverage: Coverage<'_>) -> Option<Self> {
        let Coverage { guardrail, exception, .. } = coverage;
        let left = coverage.in_force().and_then(|it| it.limits.span(field));
        let is_replaced = exception?.replaced.contains(&field);
        let is_lifted = left.is_none() && guardrail.limits.span(field).is_some();
        let exception = exception.filter(|_| is_replaced || is_lifted)?;
        Some(Self {
            guardrail: guardrail.header.name().clone(),
            until: exception.until(),
            approved_by: exception.approved_by.clone(),
            reason: exception.reason.clone(),
            place: guardrail.header.place_of(exception.span),
        })
    }
}
