//! Namespace: labels to select by, and markers that its Services inherit.

use serde::Deserialize;

use super::inline::Metadata;
use crate::base::{Fault, Labels, Node, Spanned, syntax};
use crate::model::{FromManifest, InlineSettings, Markers, Mode, ObjectHeader};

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
    pub header: ObjectHeader,
    pub labels: Labels,
    pub inline: InlineSettings,
    pub markers: Markers,
    /// The key of a label of CN-WAN's, and what it says. It counts only if the ExportMesh asks.
    pub cnwan_label: Option<(&'static str, Spanned<Mode>)>,
}

#[derive(Deserialize)]
struct Manifest {
    metadata: Metadata,
}

impl FromManifest for Namespace {
    fn read(header: ObjectHeader, node: &Node<'_>) -> Result<Self, Vec<Fault>> {
        let Manifest { metadata } = syntax::read(node)?;
        let cnwan_label = CNWAN_LABELS.into_iter().find_map(|(key, wanted, value)| {
            metadata.labels.get(key).filter(|found| wanted.is_none_or(|it| it == *found))?;
            Some((key, Spanned { value, span: node.span_of(&["metadata", "labels", key]) }))
        });
        let inline = InlineSettings::read(&header, &metadata, node);
        Ok(Self {
            header,
            labels: metadata.labels,
            inline,
            markers: Markers::read(node),
            cnwan_label,
        })
    }
}
