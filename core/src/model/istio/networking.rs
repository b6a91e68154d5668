//! ServiceEntry, VirtualService and DestinationRule: Istio's objects that have an `exportTo`.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::base::{Code, Fault, Finding, Labels, Node, Spanned, is_dns_label, quoted, syntax};
use crate::model::{
    Destination, DestinationRule, ExportTo, FromManifest, Kind, ObjectHeader, Subject,
    VirtualService,
};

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
    /// A ServiceEntry's.
    pub ports: Box<[u16]>,
    pub virtual_service: Option<Box<VirtualService>>,
    pub destination_rule: Option<Box<DestinationRule>>,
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
        let kind = header.id.kind;
        Ok(Self {
            virtual_service: (kind == Kind::VirtualService)
                .then(|| VirtualService::read(node, header.namespace()).into()),
            destination_rule: (kind == Kind::DestinationRule)
                .then(|| DestinationRule::read(node).into()),
            header,
            labels: metadata.labels,
            export_to: visible_to.map(|visible_to| Spanned { value: visible_to.into(), span }),
            export_to_from_root: from_root.map(Box::new),
            rejection,
            hosts: spec.hosts,
            ports: node
                .list(&["spec", "ports"])
                .iter()
                .filter_map(|it| it.port_at(&["number"]))
                .collect(),
        })
    }
}

impl Networking {
    pub(crate) fn subject(&self) -> Subject<'_> {
        Subject::named(self.header.name(), Some(&self.labels))
    }

    /// The hosts that it routes or mirrors to, if it is a VirtualService.
    pub(crate) fn destinations(&self) -> &[Destination] {
        self.virtual_service.as_ref().map_or(&[], |routing| &routing.destinations)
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
