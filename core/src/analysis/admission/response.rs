//! What an API server is told.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::judge::{Judgement, Remark};
use super::review::{ApiVersion, ReviewKind};
use crate::base::{joined, printable};

/// The code of a refusal for want of a verdict.
pub(super) const FAILURE: &str = "not-judged";
pub(super) const LEAVES_GUARDRAIL: &str = "leaves-guardrail";
pub(super) const OVER_BUDGET: &str = "over-budget";
pub(super) const RULES_IN_DOUBT: &str = "rules-in-doubt";

/// The API server cuts warnings short once they are 4,096 characters in all.
const MAX_REMARKS: usize = 10;

/// An AdmissionReview that has a response.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "AdmissionReview"))]
pub struct ReviewResponse {
    api_version: ApiVersion,
    kind: ReviewKind,
    /// The verdict.
    pub response: Response,
    /// Whether a ServiceExport that the cache has not seen yet would change the verdict. Only a
    /// live cluster's responses have this, and it is not for the API server.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub provisional: bool,
}

/// The verdict on one write.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "AdmissionResponse"))]
pub struct Response {
    /// The request's.
    pub uid: String,
    /// Whether the write goes through.
    pub allowed: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    status: Option<Status>,
    /// What `kubectl` prints, whether the write goes through or not.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// For the API server's audit log: `verdict`, `codes` and `guardrails` where there is a fault, and
    /// `user` and `gain` where an admitted write widens.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub audit_annotations: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct Status {
    code: u16,
    reason: String,
    message: String,
}

impl Response {
    /// The codes of refusals that are no findings.
    pub const CAUSES: &[&str] = &[LEAVES_GUARDRAIL, RULES_IN_DOUBT, FAILURE, OVER_BUDGET];

    /// `allowed`, `tolerated`, `would-refuse` or `refused`.
    pub fn verdict(&self) -> &'static str {
        match self.audit_annotations.get("verdict").map(String::as_str) {
            _ if !self.allowed => "refused",
            Some("would-refuse") => "would-refuse",
            Some("tolerated") => "tolerated",
            _ => "allowed",
        }
    }

    /// Who gains what by the write, if it is admitted and widens.
    pub fn gain(&self) -> Option<&str> {
        self.audit_annotations.get("gain").map(String::as_str)
    }

    /// Why the write is refused, with a line for each cause.
    pub fn message(&self) -> Option<&str> {
        self.status.as_ref().map(|status| &*status.message)
    }
}

impl ReviewResponse {
    pub(super) fn new(uid: &str, user: &str, judgement: &Judgement, audit: bool) -> Self {
        let Judgement { refusals, tolerated, warnings, gains, is_provisional } = judgement;
        let allowed = audit || refusals.is_empty();
        let status = (!allowed).then(|| {
            let has_failed = refusals.iter().any(|remark| remark.code == FAILURE);
            let (code, reason) =
                if has_failed { (500, "InternalError") } else { (403, "Forbidden") };
            let message = first_few(lines("", refusals)).join("\n");
            Status { code, reason: reason.into(), message }
        });
        let warnings = first_few(
            lines("would be refused: ", if audit { refusals } else { &[] })
                .chain(lines("not refused, but still wrong: ", tolerated))
                .chain(lines("", warnings)),
        );
        let mut audit_annotations = match (refusals.is_empty(), audit) {
            (true, _) => annotations("tolerated", tolerated),
            (false, true) => annotations("would-refuse", refusals),
            (false, false) => annotations("refused", refusals),
        };
        if allowed && !gains.is_empty() {
            let trail = [("user", user), ("gain", &gains.join("; "))];
            audit_annotations
                .extend(trail.map(|(key, text)| (key.to_owned(), printable(text).into_owned())));
        }
        Self {
            api_version: ApiVersion::V1,
            kind: ReviewKind::AdmissionReview,
            response: Response { uid: uid.into(), allowed, status, warnings, audit_annotations },
            provisional: *is_provisional,
        }
    }
}

fn lines<'a>(prefix: &'a str, remarks: &'a [Remark]) -> impl Iterator<Item = String> {
    remarks.iter().map(move |Remark { code, text, .. }| [prefix, "[", code, "] ", text].concat())
}

fn first_few(mut lines: impl Iterator<Item = String>) -> Vec<String> {
    let mut shown: Vec<_> = lines.by_ref().take(MAX_REMARKS).collect();
    shown.extend(Some(lines.count()).filter(|more| *more > 0).map(|n| format!("and {n} more")));
    shown
}

fn annotations(verdict: &str, faults: &[Remark]) -> BTreeMap<String, String> {
    if faults.is_empty() {
        return BTreeMap::new();
    }
    let codes: BTreeSet<_> = faults.iter().map(|fault| &fault.code).collect();
    let guardrails: BTreeSet<_> = faults.iter().flat_map(|fault| &fault.guardrail).collect();
    [
        ("verdict", verdict.into()),
        ("codes", joined(codes, ",")),
        ("guardrails", joined(guardrails, ",")),
    ]
    .into_iter()
    .filter(|(_, value)| !value.is_empty())
    .map(|(key, value)| (key.to_owned(), value))
    .collect()
}
