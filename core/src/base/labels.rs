//! Labels, and the keys of those that mean something to exportgate.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The marker that sets `export` on a Service or a Namespace.
pub(crate) const EXPORT: &str = "exportgate.io/export";
/// Asks an ambient mesh to export a Service.
pub(crate) const GLOBAL: &str = "istio.io/global";
/// Names the network of a cluster, of a pod, or of an east-west gateway.
pub(crate) const NETWORK: &str = "topology.istio.io/network";
/// On the pods that are made for a Gateway of the Gateway API, and so on a waypoint's.
pub(crate) const GATEWAY_NAME: &str = "gateway.networking.k8s.io/gateway-name";
/// The API server sets this on every Namespace, whatever its manifest says.
pub(crate) const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";

type Map = BTreeMap<Box<str>, Box<str>>;

/// Labels, as keys and values.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema,
)]
#[serde(from = "Map", into = "Map")]
pub(crate) struct Labels(
    // Sorted by key. A map would take several times the memory for so few entries.
    Vec<(Box<str>, Box<str>)>,
);

impl Labels {
    pub(crate) const fn none() -> &'static Self {
        static NONE: Labels = Labels(Vec::new());
        &NONE
    }

    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        let index = self.0.binary_search_by(|(other, _)| (**other).cmp(key)).ok()?;
        self.0.get(index).map(|(_, value)| &**value)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether a Service with this `selector` selects a pod with these labels.
    pub(crate) fn include(&self, selector: &Self) -> bool {
        selector.iter().all(|(key, value)| self.get(key) == Some(value))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (&**key, &**value))
    }
}

impl<K: AsRef<str>, V: AsRef<str>> FromIterator<(K, V)> for Labels {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let boxed = |(key, value): (K, V)| (key.as_ref().into(), value.as_ref().into());
        pairs.into_iter().map(boxed).collect::<Map>().into()
    }
}

impl From<Map> for Labels {
    fn from(map: Map) -> Self {
        let mut pairs = Vec::with_capacity(map.len());
        pairs.extend(map);
        Self(pairs)
    }
}

impl From<Labels> for Map {
    fn from(labels: Labels) -> Self {
        labels.0.into_iter().collect()
    }
}
