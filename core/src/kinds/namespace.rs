//! Namespace: labels to select by, and markers that its Services inherit.

use serde::Deserialize;

use super::marker::{Markers, Metadata};
use crate::labels::Labels;
use crate::object::{Head, Written};
use crate::rule::Mode;
use crate::syntax::{self, Fault, Node};

/// The labels of CN-WAN's operator, each with the value that counts if only one does. The first
/// that a Namespace has is its marker.
const CNWAN_LABELS: [(&str, Option<&str>, Mode); 4] = [
    ("operator.cnwan.io/watch", Some("enabled"), Mode::Auto),
    ("operator.cnwan.io/watch", Some("disabled"), Mode::Never),
    ("operator.cnwan.io/blocked", None, Mode::Never),
    ("operator.cnwan.io/allowed", None, Mode::Auto),
];

#[derive(Debug)]
pub(crate) struct Namespace {
    pub head: Head,
    pub labels: Labels,
    pub markers: Markers,
    /// The key of a label of CN-WAN's, and what it says. It counts only if the ExportMesh asks.
    pub cnwan_marker: Option<(&'static str, Written<Mode>)>,
}

#[derive(Deserialize)]
struct Manifest {
    metadata: Metadata,
}

impl Namespace {
    pub(crate) fn read(head: Head, node: &Node<'_>) -> Result<Self, Vec<Fault>> {
        let Manifest { metadata } = syntax::read(node)?;
        let cnwan_marker = CNWAN_LABELS.into_iter().find_map(|(key, wanted, value)| {
            metadata.labels.get(key).filter(|found| wanted.is_none_or(|it| it == *found))?;
            Some((key, Written { value, span: node.span_of(&["metadata", "labels", key]) }))
        });
        let markers = Markers::read(&head, &metadata, node);
        Ok(Self { head, labels: metadata.labels, markers, cnwan_marker })
    }
}
