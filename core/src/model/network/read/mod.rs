//! Manifests to Pods and policies.
//!
//! A policy's fields are read strictly, since a misspelt one would silently select everything. Only
//! a peer may be of a type that we do not know, as the APIs provide.

pub(crate) mod admin;
pub(crate) mod admin_ports;
pub(crate) mod namespaced;

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::Policy;
use crate::base::{Entry, Fault, Node, syntax};
use crate::model::{FromManifest, Kind, ObjectHeader};

impl FromManifest for Policy {
    fn read(header: ObjectHeader, node: &Node<'_>) -> Result<Self, Vec<Fault>> {
        if header.id.kind == Kind::NetworkPolicy {
            namespaced::read(header, node)
        } else {
            admin::read(header, node)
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
