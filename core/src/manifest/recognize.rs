//! Tells the kinds that we read from all others, and from slips of the pen.

use super::TypeMeta;
use crate::istio::{DefaultTag, MeshConfigSource};
use crate::object::Kind;
use crate::syntax::{Fault, Node};
use crate::text::{nearest, quoted};

pub(crate) const GROUP: &str = "exportgate.io";
pub(crate) const VERSION: &str = "v1alpha1";
const API_VERSION: &str = "exportgate.io/v1alpha1";
pub(crate) const SERVICE_EXPORT_GROUPS: &[&str] =
    &["multicluster.x-k8s.io", "net.gke.io", "networking.fleet.azure.com"];

const CORE: &[&str] = &[""];
const ISTIO: &[&str] = &["networking.istio.io"];

const OURS: [(&str, Kind); 4] = [
    ("ServiceExportPolicy", Kind::ServiceExportPolicy),
    ("ExportGuardrail", Kind::ExportGuardrail),
    ("ExportMesh", Kind::ExportMesh),
    ("ExportTest", Kind::ExportTest),
];

/// Other projects' kinds, each with the groups in which it is the kind that we mean.
const THEIRS: &[(&str, Kind, &[&str])] = &[
    ("Service", Kind::Service, CORE),
    ("Namespace", Kind::Namespace, CORE),
    ("Node", Kind::Node, CORE),
    ("ConfigMap", Kind::ConfigMap, CORE),
    ("ServiceExport", Kind::ServiceExport, SERVICE_EXPORT_GROUPS),
    ("ServiceEntry", Kind::ServiceEntry, ISTIO),
    ("VirtualService", Kind::VirtualService, ISTIO),
    ("DestinationRule", Kind::DestinationRule, ISTIO),
    ("IstioOperator", Kind::IstioOperator, &["install.istio.io"]),
    (
        "MutatingWebhookConfiguration",
        Kind::MutatingWebhookConfiguration,
        &["admissionregistration.k8s.io"],
    ),
];

/// The kind that is spelled exactly so, and its group.
pub(crate) fn known_kind(group: &str, kind: &str) -> Option<(Kind, &'static str)> {
    let ours = OURS.iter().map(|(name, known)| (*name, *known, &[GROUP][..]));
    let (_, known, groups) = ours.chain(THEIRS.iter().copied()).find(|(name, ..)| *name == kind)?;
    Some((known, groups.iter().find(|known| **known == group)?))
}

pub(super) enum Recognized {
    Known(Kind, &'static str),
    /// Meant as a manifest that we read, by the look of it. To pass over it could lose a guardrail.
    Mistaken(Fault),
    Other,
}

pub(super) fn recognize(meta: TypeMeta<'_>, node: &Node<'_>) -> Recognized {
    let mistaken = |fault: Fault, key| Recognized::Mistaken(fault.at(node.span_of(&[key])));
    let ours = OURS.iter().find(|(name, _)| Some(*name) == meta.kind);
    let has_metadata = node.get(&["metadata"]).is_some();
    let (api_version, kind) = match (meta.api_version, meta.kind) {
        (Some(api_version), Some(kind)) => (api_version, kind),
        (Some(api_version), None) if has_metadata || resembles_our_group(api_version) => {
            return mistaken(Fault::new("the manifest has no `kind`"), "apiVersion");
        }
        // Other programs' webhooks, and patches for them, are of no concern to us, however they look.
        (_, Some("MutatingWebhookConfiguration")) if !DefaultTag::is_webhook(node) => {
            return Recognized::Other;
        }
        (None, Some(kind))
            if ours.is_some() || has_metadata && THEIRS.iter().any(|(name, ..)| *name == kind) =>
        {
            return mistaken(Fault::new(format!("the {kind} has no `apiVersion`")), "kind");
        }
        _ => {
            return misspelled_header(node).map_or(Recognized::Other, Recognized::Mistaken);
        }
    };

    if api_version == API_VERSION {
        return match ours {
            Some((_, kind)) => Recognized::Known(*kind, GROUP),
            None => mistaken(Fault::unknown("kind", kind, &OURS.map(|(name, _)| name)), "kind"),
        };
    }
    let group = api_version.split_once('/').map_or("", |(group, _)| group);
    let theirs = THEIRS.iter().find_map(|(name, known, groups)| {
        let group = groups.iter().find(|known| **known == group)?;
        name.eq_ignore_ascii_case(kind).then_some((*name, *known, *group))
    });
    match theirs {
        Some((name, ..)) if name != kind => mistaken(Fault::unknown("kind", kind, &[name]), "kind"),
        Some((_, known, _)) if !may_concern_us(known, node) => Recognized::Other,
        Some((_, known, group)) => Recognized::Known(known, group),
        None if ours.is_some() || resembles_our_group(api_version) => {
            let fault = Fault::new(format!("unknown API version {}", quoted(api_version)));
            mistaken(fault.help(format!("did you mean `{API_VERSION}`?")), "apiVersion")
        }
        None if let Some(meant) = resembles_our_kind(kind, group) => {
            let help = format!("did you mean `{meant}`, of `{API_VERSION}`?");
            mistaken(Fault::new(format!("unknown kind {}", quoted(kind))).help(help), "kind")
        }
        None => Recognized::Other,
    }
}

/// Of some kinds, only a few objects are Istio's.
fn may_concern_us(kind: Kind, node: &Node<'_>) -> bool {
    match kind {
        Kind::ConfigMap | Kind::IstioOperator => MeshConfigSource::is_in(kind, node),
        Kind::MutatingWebhookConfiguration => DefaultTag::is_webhook(node),
        _ => true,
    }
}

/// Another project may have a kind that is spelled much like ours, but none of those that we read.
fn resembles_our_kind(kind: &str, group: &str) -> Option<&'static str> {
    let is_known = THEIRS.iter().any(|(.., groups)| groups.contains(&group));
    nearest(kind, OURS.map(|(name, _)| name))
        .filter(|near| is_known || near.eq_ignore_ascii_case(kind))
}

/// A key that is nearly `apiVersion` or `kind`, with a value that is nearly ours.
fn misspelled_header(node: &Node<'_>) -> Option<Fault> {
    const KEYS: [&str; 2] = ["apiVersion", "kind"];
    node.entries().iter().find_map(|entry| {
        let value =
            nearest(&entry.key, KEYS).filter(|key| *key != entry.key).and(entry.node.text())?;
        let is_ours = resembles_our_group(value) || resembles_our_kind(value, "").is_some();
        is_ours.then(|| Fault::unknown("field", &entry.key, &KEYS).at(entry.key_span))
    })
}

fn resembles_our_group(api_version: &str) -> bool {
    let group = api_version.split('/').next().unwrap_or_default();
    group.to_ascii_lowercase().contains("exportgate") || nearest(group, [GROUP]).is_some()
}
