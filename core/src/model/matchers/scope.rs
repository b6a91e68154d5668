//! The three selectors that say which Services a rule is about.

use crate::model::{Match, Selector, Subject};

/// Selects Services by themselves, by their namespace and by their cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Scope {
    /// Selects Services by their own names and labels.
    pub service: Selector,
    /// Selects the namespaces that the Services are in.
    pub namespace: Selector,
    /// Selects the clusters that the Services are in.
    pub cluster: Selector,
}

impl Scope {
    pub(crate) fn is_empty(&self) -> bool {
        self.service.is_empty() && self.namespace.is_empty() && self.cluster.is_empty()
    }

    /// The part of the match that all Services of a namespace share.
    pub(crate) fn matches_place(&self, cluster: Subject<'_>, namespace: Subject<'_>) -> Match {
        self.cluster.matches(cluster).min(self.namespace.matches(namespace))
    }
}
