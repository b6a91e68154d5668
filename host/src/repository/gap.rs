//! Why a part, or some of it, was not rendered.

use std::hash::{DefaultHasher, Hash, Hasher};

use exportgate_core::Place;
use exportgate_core::repository::Cause;

pub(super) type Result<T> = std::result::Result<T, Gap>;

#[derive(Clone, Debug)]
pub(super) struct Gap {
    pub cause: Cause,
    /// It names paths from the top of the repository, so that it reads the same in any checkout.
    pub reason: String,
    /// What is at fault, where that is known more exactly than by the part.
    pub place: Option<Place>,
    /// A hash of what decides about the missing objects.
    pub fingerprint: u64,
}

impl Gap {
    fn new(cause: Cause, reason: impl Into<String>) -> Self {
        Self { cause, reason: reason.into(), place: None, fingerprint: 0 }
    }

    pub(super) fn failed(reason: impl Into<String>) -> Self {
        Self::new(Cause::Failed, reason)
    }

    pub(super) fn elsewhere(reason: impl Into<String>) -> Self {
        Self::new(Cause::Elsewhere, reason)
    }

    pub(super) fn unsupported(reason: impl Into<String>) -> Self {
        Self::new(Cause::Unsupported, reason)
    }

    /// Keeps a place that it already has.
    pub(super) fn at(self, place: Place) -> Self {
        Self { place: self.place.or(Some(place)), ..self }
    }

    /// Says that the missing objects may differ if `settings` do.
    pub(super) fn decided_by(self, settings: impl Hash) -> Self {
        Self { fingerprint: hash((self.fingerprint, settings)), ..self }
    }
}

pub(super) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Only for the temporary folders. A fault in a file of the repository gets its path.
impl From<std::io::Error> for Gap {
    fn from(error: std::io::Error) -> Self {
        Self::failed(format!("cannot use a temporary folder: {error}"))
    }
}

impl From<exportgate_core::Error> for Gap {
    fn from(error: exportgate_core::Error) -> Self {
        let Some(first) = error.findings.into_iter().next() else {
            return Self::failed(error.message);
        };
        let help = first.help.map(|help| format!("; {help}")).unwrap_or_default();
        Self::failed(first.message + &help).at(first.place)
    }
}
