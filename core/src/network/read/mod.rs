//! Manifests to Pods and policies.
//!
//! A policy's fields are read strictly, since a misspelt one would silently select everything. Only
//! a peer may be of a type that we do not know, as the APIs provide.

mod admin;
mod admin_ports;
mod namespaced;

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::Policy;
use crate::object::{Head, Kind};
use crate::syntax::{self, Entry, Fault, Node};

impl Policy {
    pub(crate) fn read(head: Head, node: &Node<'_>) -> Result<Self, Vec<Fault>> {
        if head.id.kind == Kind::NetworkPolicy {
            namespaced::read(head, node)
        } else {
            admin::read(head, node)
        }
    }
}

/// A manifest's `spec`. A rule that was indented too little must not be lost.
fn read_spec<Spec: DeserializeOwned>(node: &Node<'_>) -> Result<Spec, Vec<Fault>> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Document<Spec> {
        #[serde(default, rename = "apiVersion")]
        _api_version: IgnoredAny,
        #[serde(default, rename = "kind")]
        _kind: IgnoredAny,
        #[serde(rename = "metadata")]
        _metadata: IgnoredAny,
        spec: Spec,
        #[serde(default, rename = "status")]
        _status: IgnoredAny,
    }
    syntax::read(node).map(|document: Document<Spec>| document.spec)
}

/// The fields of a map that have a value.
fn fields<'n, 'a>(node: &'n Node<'a>) -> impl Iterator<Item = &'n Entry<'a>> {
    node.entries().iter().filter(|entry| !entry.node.is_null())
}
