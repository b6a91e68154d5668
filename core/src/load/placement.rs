//! Which clusters a manifest is in, and which of its copies wins there.

use std::collections::BTreeSet;

use crate::base::{ClusterName, Fault, Name, Node, Source, Span};

/// The annotation by which a manifest says which clusters it is in.
pub(crate) const CLUSTERS: &str = "exportgate.io/clusters";

/// Of two copies of an object, the one from the higher layer wins, and then the one read later.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Layer {
    /// What a cluster has now.
    Live,
    /// What the files have for every cluster.
    Everywhere,
    /// What they have for a cluster by name.
    Own,
}

/// Where one manifest belongs.
#[derive(Debug)]
pub(crate) struct Placement {
    pub layer: Layer,
    /// Empty in the layer `Everywhere`.
    pub clusters: BTreeSet<Name>,
    /// Of the annotation, or of where it would stand.
    pub span: Span,
}

impl Placement {
    /// A source that names its cluster overrides the annotation.
    pub(crate) fn of(manifest: &Node<'_>, source: &Source) -> Result<Self, Fault> {
        let path = ["metadata", "annotations", CLUSTERS];
        let span = manifest.span_of(&path);
        let (layer, clusters) = match (&source.cluster, manifest.entry(&path)) {
            (Some(cluster), _) if source.live => (Layer::Live, [cluster.clone()].into()),
            (Some(cluster), _) => (Layer::Own, [cluster.clone()].into()),
            (None, Some(it)) => (Layer::Own, named_clusters(&it.node).map_err(|it| it.at(span))?),
            (None, None) => (Layer::Everywhere, BTreeSet::new()),
        };
        Ok(Self { layer, clusters, span })
    }
}

fn named_clusters(annotation: &Node<'_>) -> Result<BTreeSet<Name>, Fault> {
    let names = annotation.text().unwrap_or_default().split(',').map(str::trim);
    let names = names.filter(|name| !name.is_empty()).map(|name| {
        ClusterName::try_from(name.to_owned()).map(|name| name.0).map_err(serde::de::Error::custom)
    });
    let names = names.collect::<Result<BTreeSet<_>, Fault>>()?;
    if names.is_empty() {
        let fault = Fault::new(format!("annotation `{CLUSTERS}` names no cluster"));
        return Err(fault.help("write the names as text, between commas: \"east,west\""));
    }
    Ok(names)
}
