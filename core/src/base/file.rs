//! The file that something was read from.

use std::sync::Arc;

use crate::base::{Name, Place, Source, Span};

/// For each line of a text that a program printed, the place in the repository that it comes from.
pub(crate) type Origins = Arc<Vec<Place>>;

/// Turns the spans of a source's text into places that its author can open.
#[derive(Clone, Debug, Default)]
pub(crate) struct File {
    pub name: Name,
    pub origins: Option<Origins>,
}

impl File {
    pub(crate) fn of(source: &Source) -> Self {
        Self { name: source.name.clone(), origins: source.origins.clone() }
    }

    pub(crate) fn named(name: &str) -> Self {
        Self { name: name.into(), origins: None }
    }

    pub(crate) fn place(&self, span: Span) -> Place {
        let line = span.line.saturating_sub(1) as usize;
        let origin = self.origins.as_ref().and_then(|origins| origins.get(line));
        origin.cloned().unwrap_or_else(|| Place::new(&self.name, span))
    }
}
