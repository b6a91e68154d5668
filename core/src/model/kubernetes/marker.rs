//! The labels and annotations by which a Service or a Namespace asks a mesh for an export.
//!
//! Only their keys stand here, so that they are read. What their values mean is each profile's to say.

use crate::base::{GLOBAL, Node, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum MarkerKey {
    Label(&'static str),
    Annotation(&'static str),
}

impl MarkerKey {
    pub(crate) const ISTIO_GLOBAL: Self = Self::Label(GLOBAL);
    pub(crate) const CILIUM_GLOBAL: Self = Self::Annotation("service.cilium.io/global");
    pub(crate) const CILIUM_OLD_GLOBAL: Self = Self::Annotation("io.cilium/global-service");
    pub(crate) const CILIUM_SHARED: Self = Self::Annotation("service.cilium.io/shared");
    pub(crate) const CILIUM_OLD_SHARED: Self = Self::Annotation("io.cilium/shared-service");
    pub(crate) const CILIUM_NAMESPACE: Self = Self::Annotation("clustermesh.cilium.io/global");
    pub(crate) const LINKERD_EXPORTED: Self = Self::Label("mirror.linkerd.io/exported");
    pub(crate) const LINKERD_FEDERATED: Self = Self::Label("mirror.linkerd.io/federated");

    pub(crate) const ALL: [Self; 8] = [
        Self::ISTIO_GLOBAL,
        Self::CILIUM_GLOBAL,
        Self::CILIUM_OLD_GLOBAL,
        Self::CILIUM_SHARED,
        Self::CILIUM_OLD_SHARED,
        Self::CILIUM_NAMESPACE,
        Self::LINKERD_EXPORTED,
        Self::LINKERD_FEDERATED,
    ];

    /// Those that exportgate writes, under one profile each.
    pub(crate) const MANAGED: [Self; 3] =
        [Self::ISTIO_GLOBAL, Self::CILIUM_GLOBAL, Self::LINKERD_EXPORTED];

    pub(crate) fn name(self) -> &'static str {
        let (Self::Label(name) | Self::Annotation(name)) = self;
        name
    }

    pub(crate) fn is_label(self) -> bool {
        matches!(self, Self::Label(_))
    }
}

impl std::fmt::Display for MarkerKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} `{}`", if self.is_label() { "label" } else { "annotation" }, self.name())
    }
}

#[derive(Debug)]
pub(crate) struct Marker {
    pub key: MarkerKey,
    pub value: Box<str>,
    pub span: Span,
}

/// An object's markers as they stand, whoever wrote them.
#[derive(Debug, Default)]
pub(crate) struct Markers(Box<[Marker]>);

impl Markers {
    pub(super) fn read(manifest: &Node<'_>) -> Self {
        let [labels, annotations] =
            ["labels", "annotations"].map(|it| manifest.get(&["metadata", it]));
        let markers = MarkerKey::ALL.into_iter().filter_map(|key| {
            let entry = if key.is_label() { labels } else { annotations }?.entry(&[key.name()])?;
            let value = entry.node.text().unwrap_or_default().into();
            Some(Marker { key, value, span: entry.span() })
        });
        Self(markers.collect())
    }

    pub(crate) fn get(&self, key: MarkerKey) -> Option<&Marker> {
        self.0.iter().find(|marker| marker.key == key)
    }

    pub(crate) fn value(&self, key: MarkerKey) -> Option<&str> {
        self.get(key).map(|marker| &*marker.value)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
