//! ReferenceGrant: a namespace's consent that other namespaces' routes lead to its Services.

use serde::Deserialize;

use crate::base::{Fault, Node, syntax};
use crate::model::{Backend, FromManifest, GATEWAY_API_GROUP, Kind, ObjectHeader, ObjectId};

#[derive(Debug)]
pub(crate) struct ReferenceGrant {
    pub header: ObjectHeader,
    spec: Spec,
}

impl FromManifest for ReferenceGrant {
    fn read(header: ObjectHeader, node: &Node<'_>) -> Result<Self, Vec<Fault>> {
        Ok(Self { header, spec: syntax::read_at(node, &["spec"])? })
    }
}

impl ReferenceGrant {
    /// The kinds of route that it is for, each with its namespace.
    pub(crate) fn sources(&self) -> impl Iterator<Item = (Kind, &str)> {
        let from = self.spec.from.iter().filter(|from| from.group == GATEWAY_API_GROUP);
        let sources = from.filter_map(|from| Some((Kind::named(&from.kind)?, &*from.namespace)));
        sources.filter(|(kind, _)| kind.is_route() && *kind != Kind::Gateway)
    }

    pub(crate) fn says_the_same_as(&self, other: &Self) -> bool {
        self.spec == other.spec
    }

    pub(crate) fn permits(&self, route: &ObjectId, backend: &Backend) -> bool {
        let kind = if backend.is_import { "ServiceImport" } else { "Service" };
        let is_for_it = |to: &To| {
            to.kind == kind
                && to.name.as_deref().is_none_or(|it| it.is_empty() || *it == *backend.name)
        };
        self.sources().any(|source| source == (route.kind, route.home()))
            && self.spec.to.iter().any(is_for_it)
    }
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Spec {
    from: Vec<From>,
    to: Vec<To>,
}

#[derive(Debug, PartialEq, Deserialize)]
struct From {
    group: String,
    kind: String,
    namespace: String,
}

#[derive(Debug, PartialEq, Deserialize)]
struct To {
    kind: String,
    name: Option<String>,
}
