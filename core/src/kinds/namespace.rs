//! Namespace: labels to select by, and markers that its Services inherit.

use serde::Deserialize;

use super::marker::{Markers, Metadata};
use crate::labels::Labels;
use crate::object::Head;
use crate::syntax::{self, Fault, Node};

#[derive(Debug)]
pub(crate) struct Namespace {
    pub head: Head,
    pub labels: Labels,
    pub markers: Markers,
}

#[derive(Deserialize)]
struct Manifest {
    metadata: Metadata,
}

impl Namespace {
    pub(crate) fn read(head: Head, node: &Node<'_>) -> Result<Self, Vec<Fault>> {
        let Manifest { metadata } = syntax::read(node)?;
        Ok(Self { markers: Markers::read(&head, &metadata, node), labels: metadata.labels, head })
    }
}
