//! What is wrong with one value, and where it stands.

use std::fmt::Display;

use serde::de::{self, Expected, Unexpected};

use super::Span;
use crate::base::{alternatives, nearest, quoted};

/// One step from a value down to a part of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Step {
    Key(String),
    Index(usize),
}

#[derive(Clone, Debug, Default, thiserror::Error)]
#[error("{cause}")]
pub(crate) struct Fault {
    cause: String,
    pub help: Option<String>,
    pub span: Option<Span>,
    pub(super) path: Vec<Step>,
}

impl Fault {
    pub(crate) fn new(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), ..Self::default() }
    }

    pub(crate) fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Places the fault, unless it has a more exact place already.
    pub(crate) fn at(self, span: Span) -> Self {
        Self { span: self.span.or(Some(span)), ..self }
    }

    /// Says that the fault lies within the field `key`.
    pub(crate) fn within(self, key: &str) -> Self {
        self.under(Step::Key(key.to_owned()))
    }

    /// Says that the fault lies within an entry of a list.
    pub(crate) fn in_entry(self, index: usize) -> Self {
        self.under(Step::Index(index))
    }

    pub(super) fn under(mut self, step: Step) -> Self {
        self.path.insert(0, step);
        self
    }

    /// `found` is none of `known`, the possible values of `what`.
    pub(crate) fn unknown(what: &str, found: &str, known: &[&str]) -> Self {
        let known = known.iter().copied().filter(|name| !name.is_empty());
        let help = match nearest(found, known.clone()) {
            Some(near) => format!("did you mean `{near}`?"),
            None => format!("expected {}", alternatives(known)),
        };
        Self::new(format!("unknown {what} {}", quoted(found))).help(help)
    }

    /// Says that `subject` is invalid, in which field, and why.
    pub(crate) fn invalidates(&self, subject: impl Display) -> String {
        let steps = self.path.iter().map(|step| match step {
            Step::Key(key) if key.contains(['.', '/']) => format!("[{key}]"),
            Step::Key(key) => format!(".{key}"),
            Step::Index(index) => format!("[{index}]"),
        });
        match steps.collect::<String>().trim_start_matches('.') {
            "" => format!("{subject} is invalid: {self}"),
            path => format!("{subject} is invalid at {}: {self}", quoted(path)),
        }
    }
}

impl de::Error for Fault {
    /// A validating type gives advice after its cause, behind a semicolon: serde carries only text.
    fn custom<T: Display>(message: T) -> Self {
        let message = message.to_string();
        match message.rsplit_once("; ") {
            Some((cause, help)) if help.matches('`').count() % 2 == 0 => {
                Self::new(cause).help(help)
            }
            _ => Self::new(message),
        }
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::invalid_value(found, expected)
    }

    fn invalid_value(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        let found = match found {
            Unexpected::Str(text) => format!("the text {}", quoted(text)),
            Unexpected::Bool(value) => format!("the boolean `{value}`"),
            Unexpected::Signed(value) => format!("the number `{value}`"),
            Unexpected::Float(value) => format!("the number `{value:?}`"),
            Unexpected::Unit => "nothing".to_owned(),
            Unexpected::Seq => "a list".to_owned(),
            Unexpected::Map => "a map".to_owned(),
            other => other.to_string(),
        };
        let expected = expected.to_string();
        let expected = match expected.as_str() {
            "u16" => "a whole number up to 65535",
            "a nonzero u16" => "a whole number from 1 to 65535",
            "u32" | "i32" | "i64" => "a whole number",
            other => other,
        };
        Self::new(format!("expected {expected}, found {found}"))
    }

    fn unknown_variant(variant: &str, known: &'static [&'static str]) -> Self {
        Self::unknown("value", variant, known)
    }

    fn unknown_field(field: &str, known: &'static [&'static str]) -> Self {
        Self::unknown("field", field, known)
    }
}
