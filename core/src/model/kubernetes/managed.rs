//! What exportgate writes on a Service, and the record by which it knows its own writing.

use std::collections::BTreeMap;

use super::inline::annotation;
use crate::base::Node;
use crate::model::{EXPORT_TO, MarkerKey, Markers};

/// The annotation that records, as a JSON map, the values that exportgate wrote on a Service.
pub(crate) const MANAGED: &str = "exportgate.io/managed";

/// The managed labels and annotations of a Service.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct ManagedMetadata {
    /// Those that ask a mesh for the export. There are several only after a change of profile.
    pub markers: BTreeMap<MarkerKey, Box<str>>,
    /// The annotation `networking.istio.io/exportTo`.
    pub export_to: Option<Box<str>>,
}

impl ManagedMetadata {
    /// The values that equal their entry in the record, and whether the record has other entries,
    /// as it does once an owner has taken a value over.
    pub(super) fn read(markers: &Markers, node: &Node<'_>) -> (Self, bool) {
        let record = annotation(node, MANAGED).and_then(|json| serde_json::from_str(json).ok());
        let record: BTreeMap<String, String> = record.unwrap_or_default();
        let managed = |key: &str, written: Option<&str>| {
            written.filter(|value| record.get(key).is_some_and(|it| it == value)).map(Box::from)
        };
        let markers = (MarkerKey::MANAGED.into_iter())
            .filter_map(|key| Some((key, managed(key.name(), markers.value(key))?)));
        let export_to = managed(EXPORT_TO, annotation(node, EXPORT_TO));
        let values = Self { markers: markers.collect(), export_to };
        let is_stale = record.len() > values.entries().count();
        (values, is_stale)
    }

    /// The value of the annotation [`MANAGED`] that goes with these values, if there are any.
    pub(crate) fn record(&self) -> Option<String> {
        let record: serde_json::Map<_, _> =
            self.entries().map(|(key, value)| (key.to_owned(), value.into())).collect();
        (!record.is_empty()).then(|| serde_json::Value::from(record).to_string())
    }

    fn entries(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let markers = self.markers.iter().map(|(key, value)| (key.name(), &**value));
        markers.chain(self.export_to.as_deref().map(|value| (EXPORT_TO, value)))
    }
}
