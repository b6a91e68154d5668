//! Name patterns.

use derive_more::Display;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use crate::base::quoted;

/// A name, in which `*` stands for any characters and `?` for one.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema, Display)]
#[serde(try_from = "String", into = "String")]
#[schemars(extend("pattern" = "^[-_.:@*?A-Za-z0-9]+$", "maxLength" = 253))]
#[display("{text}")]
pub(crate) struct Glob {
    text: String,
    /// None for a plain name.
    pattern: Option<WildMatch>,
}

impl Glob {
    pub(crate) fn matches(&self, name: &str) -> bool {
        match &self.pattern {
            Some(pattern) => pattern.matches(name),
            None => self.text == name,
        }
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.text
    }

    /// What every matching name starts with.
    pub(crate) fn prefix(&self) -> &str {
        self.text.split(['*', '?']).next().unwrap_or_default()
    }

    pub(crate) fn is_plain(&self) -> bool {
        self.pattern.is_none()
    }
}

impl TryFrom<String> for Glob {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        // Anything else is a regular expression, a list or a path, and would quietly match nothing.
        let fits = |c: char| c.is_ascii_alphanumeric() || "*?-_.:@".contains(c);
        if text.is_empty() || text.len() > 253 || !text.chars().all(fits) {
            let advice = "give one name for each entry, with `*` and `?` as the only wildcards";
            return Err(format!("{} is not a name or a glob; {advice}", quoted(&text)));
        }
        Ok(Self { pattern: text.contains(['*', '?']).then(|| WildMatch::new(&text)), text })
    }
}

impl PartialEq for Glob {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for Glob {}

impl From<Glob> for String {
    fn from(glob: Glob) -> Self {
        glob.text
    }
}
