//! The namespaces, or the whole cluster, in which the controller changes nothing, because an object
//! that the plan depends on is invalid.
//!
//! To plan without a broken guardrail could export what it forbids, and to plan without a broken
//! policy could withdraw what it grants. So what such an object may cover stays as it is.

use std::collections::BTreeMap;

use crate::index::Cluster;
use crate::model::{Invalid, Kind};

/// Each with its cause, in words.
#[derive(Debug, Default)]
pub(crate) struct Suspensions<'a> {
    pub cluster: Option<String>,
    namespaces: BTreeMap<&'a str, String>,
}

impl<'a> Suspensions<'a> {
    pub(crate) fn of(cluster: &'a Cluster) -> Self {
        let mut suspensions = Self { cluster: cluster.why_suspended(), ..Self::default() };
        for Invalid { header, .. } in cluster.invalid() {
            let cause = || format!("{} is invalid", header.id);
            let scope = match header.id.kind {
                Kind::Service | Kind::ServiceExport => header.id.namespace.as_ref(),
                Kind::Namespace => Some(header.name()),
                kind if kind.is_rule() => cluster.rules().scope_of(&header.id),
                _ => continue,
            };
            match scope {
                Some(namespace) => suspensions.namespaces.entry(namespace).or_insert_with(cause),
                None => suspensions.cluster.get_or_insert_with(cause),
            };
        }
        suspensions
    }

    /// Why the objects of a namespace are to stay as they are, if they are.
    pub(crate) fn on(&self, namespace: &str) -> Option<&str> {
        self.cluster.as_ref().or(self.namespaces.get(namespace)).map(String::as_str)
    }

    pub(crate) fn namespaces(&self) -> impl Iterator<Item = &'a str> {
        self.namespaces.keys().copied()
    }

    pub(crate) fn causes(&self) -> impl Iterator<Item = String> {
        let of_cluster = self.cluster.iter().map(|cause| format!("the cluster, since {cause}"));
        let of_namespaces = (self.namespaces.iter())
            .map(|(namespace, cause)| format!("namespace `{namespace}`, since {cause}"));
        of_cluster.chain(of_namespaces)
    }
}
