//! The label and the annotation that set `export` and `exportTo` on a Service or a Namespace.

use std::sync::Arc;

use serde::Deserialize;

use crate::base::{
    Code, Fault, Finding, Labels, Name, Node, Spanned, is_dns_label, labels, listed, quoted, syntax,
};
use crate::model::{ExportTo, Mode, ObjectHeader};

/// Istio's annotation for the namespaces that see a Service.
pub(crate) const EXPORT_TO: &str = "networking.istio.io/exportTo";

/// The annotation in which `kubectl apply` keeps a copy of an object.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

const MODES: [(&str, Mode); 7] = [
    ("auto", Mode::Auto),
    ("manual", Mode::Manual),
    ("never", Mode::Never),
    ("true", Mode::Auto),
    ("false", Mode::Never),
    ("enabled", Mode::Auto),
    ("disabled", Mode::Never),
];

/// The part of an object's `metadata` that markers and selectors read.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Metadata {
    pub labels: Labels,
    /// Few are of any use, so readers ask for each with [`annotation`].
    #[serde(rename = "annotations")]
    _annotations: syntax::OnlyChecked<Labels>,
    pub creation_timestamp: Option<Box<str>>,
    pub owner_references: Vec<Owner>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Owner {
    pub kind: String,
}

pub(super) fn annotation<'n>(manifest: &'n Node<'_>, key: &str) -> Option<&'n str> {
    manifest.get(&["metadata", "annotations", key])?.text()
}

#[derive(Debug, Default)]
pub(crate) struct InlineSettings {
    pub export: Option<Spanned<Mode>>,
    pub export_to: Option<Spanned<Arc<ExportTo>>>,
    /// Mistakes in them. Each marker still has the value that is safe, or that Istio acts on.
    pub findings: Vec<Finding>,
}

impl InlineSettings {
    pub(super) fn read(header: &ObjectHeader, metadata: &Metadata, node: &Node<'_>) -> Self {
        let mut findings = Vec::new();
        let export = metadata.labels.get(labels::EXPORT).map(|text| {
            let span = node.span_of(&["metadata", "labels", labels::EXPORT]);
            let mode = MODES.iter().find(|(word, _)| word.eq_ignore_ascii_case(text));
            if mode.is_none() {
                let fault = Fault::unknown("value", text, &MODES.map(|(word, _)| word)).at(span);
                let label = labels::EXPORT;
                let message = format!("label `{label}` has the {fault}, which counts as `never`");
                findings.push(header.finding(Code::InvalidMarker, message).detailed_by(&fault));
            }
            Spanned { value: mode.map_or(Mode::Never, |(_, mode)| *mode), span }
        });
        let export_to = annotation(node, EXPORT_TO).filter(|text| !text.is_empty()).map(|text| {
            let span = node.span_of(&["metadata", "annotations", EXPORT_TO]);
            let entries: Vec<_> =
                text.split(',').map(str::trim).filter(|e| !e.is_empty()).collect();
            findings.extend(mistake_in(&entries).map(|(fault, culprits)| {
                let message = format!("annotation `{EXPORT_TO}` is {}, {fault}", quoted(text));
                header
                    .finding(Code::InvalidExportTo, message)
                    .detailed_by(&fault.at(span))
                    .with_entries(culprits)
            }));
            Spanned { value: ExportTo::as_istio_reads(&entries).into(), span }
        });
        Self { export, export_to, findings }
    }
}

/// Istio does not validate the annotation, so these go unnoticed there. Each comes with the
/// entries that are at fault.
fn mistake_in(entries: &[&str]) -> Option<(Fault, Vec<Name>)> {
    let is_junk = |entry: &&&str| !matches!(**entry, "*" | "." | "~") && !is_dns_label(entry);
    let junk: Vec<_> = entries.iter().filter(is_junk).collect();
    let is_crowded = entries.contains(&"~") && entries.iter().any(|entry| *entry != "~");
    let culprits = junk.iter().map(|entry| **entry).chain(is_crowded.then_some("~"));
    let fault = if entries.is_empty() {
        let fault = Fault::new("which hides the Service from every namespace");
        Some(fault.help("write `~` to mean that, or remove the annotation"))
    } else if !junk.is_empty() {
        let fault = Fault::new(format!("in which {} can reach no namespace", listed(&junk)));
        Some(fault.help(
            "Istio takes `*`, `.`, `~` and lower-case names between commas; \
             for globs, use a ServiceExportPolicy",
        ))
    } else if is_crowded {
        let fault = Fault::new("in which `~` stands beside another entry");
        Some(fault.help("`~` means no namespace: write it alone, or remove it"))
    } else {
        None
    };
    Some((fault?, culprits.map(Name::from).collect()))
}
