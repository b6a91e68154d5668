//! ServiceExport: an owner's request to export a Service.

use serde::Deserialize;

use super::inline::{Metadata, annotation};
use crate::base::{Fault, Labels, Name, Node, Spanned, joined, syntax};
use crate::model::{AWS_EXPORT_GROUP, FromManifest, MANAGED, ObjectHeader, Properties};

/// The label, and its value, on the objects that exportgate creates.
pub const MANAGED_BY: (&str, &str) = ("app.kubernetes.io/managed-by", "exportgate");

/// Helm gives that label its own name on all that it installs, after a post-renderer has run. So a
/// rendered ServiceExport also records the label in the annotation [`MANAGED`].
pub(crate) const MANAGED_RECORD: &str = r#"{"app.kubernetes.io/managed-by":"exportgate"}"#;

/// The annotation without which AWS's controller passes a ServiceExport over.
pub(crate) const AWS_FEDERATION: (&str, &str) =
    ("application-networking.k8s.aws/federation", "amazon-vpc-lattice");
const AWS_SERVICE_NAME: &str = "application-networking.k8s.aws/service-name";

#[derive(Debug)]
pub(crate) struct ServiceExport {
    pub header: ObjectHeader,
    /// The name of its Service. That is its own, unless it is AWS's and an annotation names another.
    pub service: Name,
    /// Our own output, and so no request.
    pub is_managed: bool,
    /// As the API server writes it, so that the order of the text is the order in time.
    pub created: Option<Box<str>>,
    pub properties: Properties,
    /// Why its status says that it is not valid, if it does.
    pub rejection: Option<Box<Spanned<String>>>,
}

#[derive(Deserialize)]
struct Manifest {
    metadata: Metadata,
    #[serde(default)]
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    exported_labels: Labels,
    exported_annotations: Labels,
}

impl FromManifest for ServiceExport {
    fn read(header: ObjectHeader, node: &Node<'_>) -> Result<Self, Vec<Fault>> {
        let Manifest { metadata, spec } = syntax::read(node)?;
        let properties = [
            ("exportedLabels", spec.exported_labels),
            ("exportedAnnotations", spec.exported_annotations),
        ]
        .into_iter()
        .map(|(name, pairs)| (name, joined(pairs.iter().map(|(k, v)| format!("{k}={v}")), ",")))
        .filter(|(_, value)| !value.is_empty())
        .collect();
        let is_managed = match metadata.labels.get(MANAGED_BY.0) {
            Some("Helm") => annotation(node, MANAGED) == Some(MANAGED_RECORD),
            manager => manager == Some(MANAGED_BY.1),
        };
        let (created, rejection) = (metadata.creation_timestamp, rejection(node).map(Box::new));
        let named = annotation(node, AWS_SERVICE_NAME).map(str::trim);
        let named = named.filter(|name| header.id.group == AWS_EXPORT_GROUP && !name.is_empty());
        let service = named.map_or_else(|| header.name().clone(), Name::from);
        // exportgate writes none for a Service of another name.
        let is_managed = is_managed && service == *header.name();
        Ok(Self { header, service, is_managed, created, properties, rejection })
    }
}

fn rejection(export: &Node<'_>) -> Option<Spanned<String>> {
    let mut conditions = export.list(&["status", "conditions"]).iter();
    let valid = conditions.find(|condition| condition.text_at(&["type"]) == Some("Valid"))?;
    valid.text_at(&["status"]).filter(|status| *status == "False")?;
    let words = [valid.text_at(&["reason"]), valid.text_at(&["message"])].into_iter().flatten();
    Some(Spanned { value: joined(words, ": "), span: valid.span_of(&["status"]) })
}
