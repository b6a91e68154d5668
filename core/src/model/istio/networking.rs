//! ServiceEntry, VirtualService and DestinationRule: Istio's objects that have an `exportTo`.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::base::{Code, Fault, Finding, Labels, Node, Spanned, is_dns_label, quoted, syntax};
use crate::model::{ExportTo, FromManifest, Kind, ObjectHeader, Subject};

#[derive(Debug)]
pub(crate) struct Networking {
    pub header: ObjectHeader,
    labels: Labels,
    /// None where the MeshConfig's default holds.
    pub export_to: Option<Spanned<Arc<ExportTo>>>,
    /// What holds in its place if it is in the root namespace. There Istio honours the `.` of a
    /// DestinationRule only where that stands alone.
    pub export_to_from_root: Option<Box<ExportTo>>,
    /// What Istio's own validation would say of `spec.exportTo`.
    pub rejection: Option<Finding>,
    pub hosts: Vec<String>,
    /// The hosts that a VirtualService routes or mirrors to.
    pub destinations: Vec<Spanned<String>>,
}

#[derive(Deserialize)]
struct Manifest {
    metadata: Metadata,
    #[serde(default)]
    spec: Spec,
}

#[derive(Deserialize)]
struct Metadata {
    #[serde(default)]
    labels: Labels,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    #[serde(alias = "export_to")]
    export_to: Vec<String>,
    hosts: Vec<String>,
    workload_selector: Option<IgnoredAny>,
}

impl FromManifest for Networking {
    fn read(header: ObjectHeader, node: &Node<'_>) -> Result<Self, Vec<Fault>> {
        let Manifest { metadata, spec } = syntax::read(node)?;
        let span = node.span_of(&["spec", "exportTo"]);
        // A DestinationRule for some workloads never leaves their namespace.
        let is_private =
            header.id.kind == Kind::DestinationRule && spec.workload_selector.is_some();
        let visible_to = if is_private {
            Some(ExportTo::private().clone())
        } else {
            (!spec.export_to.is_empty()).then(|| ExportTo::as_istio_reads(&spec.export_to))
        };
        let rejection = validate(&header, &spec.export_to, is_private).err().map(|cause| {
            let message = format!("Istio rejects the `exportTo` of {}: {cause}", header.id);
            header.finding(Code::InvalidExportTo, message).at(span)
        });
        let loses_own = |it: &&ExportTo| {
            header.id.kind == Kind::DestinationRule && it.own && !it.names.is_empty()
        };
        let from_root =
            visible_to.as_ref().filter(loses_own).map(|it| ExportTo { own: false, ..it.clone() });
        Ok(Self {
            header,
            labels: metadata.labels,
            export_to: visible_to.map(|visible_to| Spanned { value: visible_to.into(), span }),
            export_to_from_root: from_root.map(Box::new),
            rejection,
            hosts: spec.hosts,
            destinations: destinations(node),
        })
    }
}

impl Networking {
    pub(crate) fn subject(&self) -> Subject<'_> {
        Subject::named(self.header.name(), Some(&self.labels))
    }
}

fn validate(header: &ObjectHeader, entries: &[String], is_private: bool) -> Result<(), String> {
    let mut seen = BTreeSet::new();
    for entry in entries {
        let namespace = if entry == "." { header.namespace() } else { entry };
        return Err(match entry.as_str() {
            "~" if header.id.kind != Kind::ServiceEntry => {
                "only a ServiceEntry can have `~`".into()
            }
            "*" | "~" if entries.len() > 1 => format!("`{entry}` must stand alone"),
            name if !matches!(name, "*" | "~" | ".") && !is_dns_label(name) => {
                format!("{} is not a namespace's name", quoted(name))
            }
            _ if !seen.insert(namespace) => format!("it has the namespace `{namespace}` twice"),
            _ if is_private && namespace != header.namespace() => {
                "with a `workloadSelector` it can only be `.`".into()
            }
            _ => continue,
        });
    }
    Ok(())
}

fn destinations(manifest: &Node<'_>) -> Vec<Spanned<String>> {
    let rules = ["http", "tcp", "tls"].into_iter().flat_map(|key| manifest.list(&["spec", key]));
    let targets = rules.flat_map(|rule| {
        let weighted = rule.list(&["route"]).iter().chain(rule.list(&["mirrors"]));
        weighted.filter_map(|target| target.get(&["destination"])).chain(rule.get(&["mirror"]))
    });
    targets
        .filter_map(|target| {
            let value = target.get(&["host"])?.text()?.to_owned();
            Some(Spanned { value, span: target.span_of(&["host"]) })
        })
        .collect()
}
