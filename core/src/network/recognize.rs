//! Which manifests are Pods and network policies.

use crate::finding::{Code, Finding};
use crate::manifest::{Manifest, TypeMeta, read_identity, template_action};
use crate::name::Name;
use crate::object::Kind;
use crate::source::Place;
use crate::syntax::{self, Fault, Node};
use crate::text::quoted;

const ADMIN_GROUP: &str = "policy.networking.k8s.io";

/// Each kind, with its group and the version that we read.
const KINDS: [(&str, Kind, &str, &str); 5] = [
    ("Pod", Kind::Pod, "", "v1"),
    ("NetworkPolicy", Kind::NetworkPolicy, "networking.k8s.io", "v1"),
    ("AdminNetworkPolicy", Kind::AdminNetworkPolicy, ADMIN_GROUP, "v1alpha1"),
    ("BaselineAdminNetworkPolicy", Kind::BaselineAdminNetworkPolicy, ADMIN_GROUP, "v1alpha1"),
    ("ClusterNetworkPolicy", Kind::ClusterNetworkPolicy, ADMIN_GROUP, "v1alpha2"),
];

/// Whether a finding is on a kind whose faults stop calls from pods, and no export decision.
pub(crate) fn concerns_network(finding: &Finding) -> bool {
    let kinds = KINDS.iter().map(|(name, kind, ..)| (*name, *kind)).chain([("Node", Kind::Node)]);
    let mut harmless = kinds.filter(|(_, kind)| !kind.bears_on_decisions());
    harmless.any(|(name, _)| finding.kind.as_deref() == Some(name))
}

/// Picks our kinds from the manifests that decisions pass over. An error is one that has no identity.
pub(crate) fn recognize<'n, 'a>(
    meta: TypeMeta<'_>,
    node: &'n Node<'a>,
    file: &Name,
    options: &crate::Options,
) -> Option<Result<Manifest<'n, 'a>, Finding>> {
    let written = meta.kind?;
    let (name, kind, group, version) =
        KINDS.into_iter().find(|(name, ..)| name.eq_ignore_ascii_case(written))?;
    let metadata = node.get(&["metadata"]);
    // A Pod that has yet to be given its name can be no end of a call.
    let is_unborn = || {
        metadata
            .is_some_and(|it| it.get(&["name"]).is_none() && it.get(&["generateName"]).is_some())
    };
    if kind == Kind::Pod && (!options.pods || is_unborn()) {
        return None;
    }
    let api_version = meta.api_version.or(metadata.map(|_| ""))?;
    let found = api_version.split_once('/').unwrap_or(("", api_version));
    // Calico, Antrea and others have kinds of these names in groups of their own.
    if found.0 != "extensions" && KINDS.iter().all(|(_, _, group, _)| *group != found.0) {
        return None;
    }
    let mistaken = |fault: Fault, key| {
        let place = Place::new(file, node.span_of(&[key]));
        let message = fault.invalidates(format_args!("this {name}"));
        Finding::new(Code::InvalidObject, place, message).detailed_by(&fault)
    };
    let read = if name != written {
        Err(mistaken(Fault::unknown("kind", written, &[name]), "kind"))
    } else if let Some(span) = template_action(node) {
        Err(Finding::unreadable(file, &syntax::unrendered_template().at(span)))
    } else if found == (group, version) {
        let head = read_identity(node, kind, group, file, &options.default_namespace());
        head.map(|head| Manifest { head, node }).map_err(|finding| *finding)
    } else {
        let expected = format!("{group}/{version}");
        let fault = Fault::new(format!("unknown API version {}", quoted(api_version)));
        let help = format!("expected `{}`", expected.trim_start_matches('/'));
        Err(mistaken(fault.help(help), "apiVersion"))
    };
    Some(read.map_err(|finding| Finding { kind: Some(name.into()), ..finding }))
}
