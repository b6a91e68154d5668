//! Manifests to Pods and policies.
//!
//! A policy's fields are read strictly, since a misspelt one would silently select everything. Only
//! a peer may be of a type that we do not know, as the APIs provide.

mod admin;
mod admin_ports;
mod namespaced;

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::Policy;
use crate::finding::{Code, Finding};
use crate::manifest::{Manifest, TypeMeta, read_identity, template_action};
use crate::name::Name;
use crate::object::{Head, Kind};
use crate::source::Place;
use crate::syntax::{self, Entry, Fault, Node};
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
    let is_one = |kind: &str| kind == "Node" || KINDS.iter().any(|(name, ..)| *name == kind);
    finding.kind.as_deref().is_some_and(is_one)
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

impl Policy {
    pub(crate) fn read(head: Head, node: &Node<'_>) -> Result<Self, Vec<Fault>> {
        if head.id.kind == Kind::NetworkPolicy {
            namespaced::read(head, node)
        } else {
            admin::read(head, node)
        }
    }
}

/// A manifest's `spec`. A rule that was indented too little must not be lost.
fn read_spec<Spec: DeserializeOwned>(node: &Node<'_>) -> Result<Spec, Vec<Fault>> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Document<Spec> {
        #[serde(default, rename = "apiVersion")]
        _api_version: IgnoredAny,
        #[serde(default, rename = "kind")]
        _kind: IgnoredAny,
        #[serde(rename = "metadata")]
        _metadata: IgnoredAny,
        spec: Spec,
        #[serde(default, rename = "status")]
        _status: IgnoredAny,
    }
    syntax::read(node).map(|document: Document<Spec>| document.spec)
}

/// The elements of the list at `path`, for their places and their unknown fields.
fn elements<'n, 'a>(node: &'n Node<'a>, path: &[&str]) -> &'n [Node<'a>] {
    node.get(path).map_or(&[], Node::elements)
}

/// The fields of a map that have a value.
fn fields<'n, 'a>(node: &'n Node<'a>) -> impl Iterator<Item = &'n Entry<'a>> {
    node.entries().iter().filter(|entry| !entry.node.is_null())
}
