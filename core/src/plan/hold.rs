//! Where the plan must not be carried out, because a rule that it depends on cannot be read.
//!
//! To plan without a broken guardrail could export what it forbids, and to plan without a broken
//! policy could withdraw what it grants. So what such an object may cover stays as it is.

use std::collections::BTreeMap;

use crate::cluster::Cluster;
use crate::object::{Invalid, Kind};

/// Each with its cause, in words.
#[derive(Debug, Default)]
pub(crate) struct Holds<'a> {
    pub cluster: Option<String>,
    namespaces: BTreeMap<&'a str, String>,
}

impl<'a> Holds<'a> {
    pub(crate) fn of(cluster: &'a Cluster) -> Self {
        let mut holds = Self { cluster: cluster.doubt(), ..Self::default() };
        for Invalid { head, .. } in cluster.invalid() {
            let cause = || format!("{} is invalid", head.id);
            let scope = match head.id.kind {
                Kind::Service | Kind::ServiceExport => head.id.namespace.as_ref(),
                Kind::Namespace => Some(head.name()),
                kind if kind.is_rule() => cluster.rules().scope_of(&head.id),
                _ => continue,
            };
            match scope {
                Some(namespace) => holds.namespaces.entry(namespace).or_insert_with(cause),
                None => holds.cluster.get_or_insert_with(cause),
            };
        }
        holds
    }

    /// Why the objects of a namespace are to stay as they are, if they are.
    pub(crate) fn on(&self, namespace: &str) -> Option<&str> {
        self.cluster.as_ref().or(self.namespaces.get(namespace)).map(String::as_str)
    }

    pub(super) fn namespaces(&self) -> impl Iterator<Item = &'a str> {
        self.namespaces.keys().copied()
    }

    pub(crate) fn causes(&self) -> impl Iterator<Item = String> {
        let of_cluster = self.cluster.iter().map(|cause| format!("the cluster, since {cause}"));
        let of_namespaces = (self.namespaces.iter())
            .map(|(namespace, cause)| format!("namespace `{namespace}`, since {cause}"));
        of_cluster.chain(of_namespaces)
    }
}
