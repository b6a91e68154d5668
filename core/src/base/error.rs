//! Why a question could not be answered.

use serde::{Deserialize, Serialize};

use crate::base::{Code, Finding, printable};

/// The input or the question was unfit, so there is no answer.
#[derive(Clone, Debug, thiserror::Error, Deserialize, Serialize)]
#[error("{message}")]
#[non_exhaustive]
pub struct Error {
    /// The cause, on one line.
    pub message: String,
    /// What to do about it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub help: Option<String>,
    /// Every fault in the input that is part of the cause.
    #[serde(default)]
    pub findings: Vec<Finding>,
}

impl Error {
    pub(crate) fn new(message: impl AsRef<str>) -> Self {
        Self { message: printable(message.as_ref()).into_owned(), help: None, findings: Vec::new() }
    }

    pub(crate) fn with_help(self, help: impl AsRef<str>) -> Self {
        Self { help: Some(printable(help.as_ref()).into_owned()), ..self }
    }

    pub(crate) fn from_findings(mut findings: Vec<Finding>) -> Self {
        findings.sort_by(Finding::by_place);
        let message = if findings.iter().any(|finding| finding.code == Code::Unreadable) {
            "the input cannot be read"
        } else {
            "the input has invalid objects"
        };
        Self { findings, ..Self::new(message) }
    }
}
