//! ServiceEntry, VirtualService and DestinationRule: Istio's objects that have an `exportTo`.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::finding::{Code, Finding};
use crate::labels::Labels;
use crate::name::is_dns_label;
use crate::object::{Head, Kind, Written};
use crate::rule::{Audience, Subject};
use crate::syntax::{self, Fault, Node};
use crate::text::quoted;

#[derive(Debug)]
pub(crate) struct Networking {
    pub head: Head,
    labels: Labels,
    /// None where the MeshConfig's default holds.
    pub export_to: Option<Written<Arc<Audience>>>,
    /// What holds in its place if it is in the root namespace. There Istio honours the `.` of a
    /// DestinationRule only where that stands alone.
    pub export_to_from_root: Option<Box<Audience>>,
    /// What Istio's own validation would say of `spec.exportTo`.
    pub rejection: Option<Finding>,
    pub hosts: Vec<String>,
    /// The hosts that a VirtualService routes or mirrors to.
    pub destinations: Vec<Written<String>>,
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

impl Networking {
    pub(crate) fn read(head: Head, node: &Node<'_>) -> Result<Self, Vec<Fault>> {
        let Manifest { metadata, spec } = syntax::read(node)?;
        let span = node.span_of(&["spec", "exportTo"]);
        // A DestinationRule for some workloads never leaves their namespace.
        let is_private = head.id.kind == Kind::DestinationRule && spec.workload_selector.is_some();
        let audience = if is_private {
            Some(Audience::private().clone())
        } else {
            (!spec.export_to.is_empty()).then(|| Audience::as_istio_reads(&spec.export_to))
        };
        let rejection = validate(&head, &spec.export_to, is_private).err().map(|cause| {
            let message = format!("Istio rejects the `exportTo` of {}: {cause}", head.id);
            Finding::on(&head, Code::InvalidExportTo, message).at(span)
        });
        let loses_own = |it: &&Audience| {
            head.id.kind == Kind::DestinationRule && it.own && !it.names.is_empty()
        };
        let from_root =
            audience.as_ref().filter(loses_own).map(|it| Audience { own: false, ..it.clone() });
        Ok(Self {
            head,
            labels: metadata.labels,
            export_to: audience.map(|audience| Written { value: audience.into(), span }),
            export_to_from_root: from_root.map(Box::new),
            rejection,
            hosts: spec.hosts,
            destinations: destinations(node),
        })
    }

    pub(crate) fn subject(&self) -> Subject<'_> {
        Subject::named(self.head.name(), Some(&self.labels))
    }
}

fn validate(head: &Head, entries: &[String], is_private: bool) -> Result<(), String> {
    let mut seen = BTreeSet::new();
    for entry in entries {
        let namespace = if entry == "." { head.namespace() } else { entry };
        return Err(match entry.as_str() {
            "~" if head.id.kind != Kind::ServiceEntry => "only a ServiceEntry can have `~`".into(),
            "*" | "~" if entries.len() > 1 => format!("`{entry}` must stand alone"),
            name if !matches!(name, "*" | "~" | ".") && !is_dns_label(name) => {
                format!("{} is not a namespace's name", quoted(name))
            }
            _ if !seen.insert(namespace) => format!("it has the namespace `{namespace}` twice"),
            _ if is_private && namespace != head.namespace() => {
                "with a `workloadSelector` it can only be `.`".into()
            }
            _ => continue,
        });
    }
    Ok(())
}

fn destinations(manifest: &Node<'_>) -> Vec<Written<String>> {
    fn list<'n, 'a>(node: &'n Node<'a>, path: &[&str]) -> &'n [Node<'a>] {
        node.get(path).map_or(&[], Node::elements)
    }
    let rules = ["http", "tcp", "tls"].into_iter().flat_map(|key| list(manifest, &["spec", key]));
    let targets = rules.flat_map(|rule| {
        let weighted = list(rule, &["route"]).iter().chain(list(rule, &["mirrors"]));
        weighted.filter_map(|target| target.get(&["destination"])).chain(rule.get(&["mirror"]))
    });
    targets
        .filter_map(|target| {
            let value = target.get(&["host"])?.text()?.to_owned();
            Some(Written { value, span: target.span_of(&["host"]) })
        })
        .collect()
}
