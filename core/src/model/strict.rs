//! Reads our own kinds, in which nothing may be unknown, written twice or overlong.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::base::{Fault, Labels, Node, quoted, syntax};

/// The most entries that a list in one of our kinds may have.
pub(crate) const MAX_ENTRIES: usize = 1000;

/// The field in which a cache says why it keeps a placeholder, and not the object itself.
pub(crate) const UNREADABLE: &str = "exportgate.io/unreadable";

/// The fields of Kubernetes's `ObjectMeta`.
const METADATA: &[&str] = &[
    "name",
    "namespace",
    "labels",
    "annotations",
    "generateName",
    "uid",
    "resourceVersion",
    "generation",
    "selfLink",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "ownerReferences",
    "finalizers",
    "managedFields",
];

/// Lists that narrow a match. Blank, as when its only entry is commented out, one would match all.
const CONDITIONS: &[&str] =
    &["names", "serviceAccounts", "sourceAddresses", "destinationAddresses", "ipFamilies", "ports"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document<Spec: Default> {
    #[serde(default, rename = "apiVersion")]
    _api_version: IgnoredAny,
    #[serde(default, rename = "kind")]
    _kind: IgnoredAny,
    #[serde(rename = "metadata")]
    _metadata: Metadata,
    #[serde(default)]
    spec: Spec,
    #[serde(default, rename = "status")]
    _status: IgnoredAny,
}

#[derive(Deserialize)]
struct Metadata {
    #[serde(default, rename = "labels")]
    _labels: Labels,
}

/// The `spec` of a manifest of one of our kinds, or every fault in the manifest.
pub(crate) fn read_spec<Spec: DeserializeOwned + Default>(
    manifest: &Node<'_>,
) -> Result<Spec, Vec<Fault>> {
    if let Some(cause) = manifest.get(&[UNREADABLE]).and_then(Node::text) {
        return Err(vec![Fault::new(cause)]);
    }
    let mut faults = Vec::new();
    for entry in manifest.get(&["metadata"]).map_or(&[][..], Node::entries) {
        if !METADATA.contains(&&*entry.key) {
            let fault = Fault::unknown("field", &entry.key, METADATA);
            faults.push(fault.at(entry.key_span).within("metadata"));
        }
    }
    repeated_keys(manifest, &mut faults);
    if let Some(spec) = manifest.get(&["spec"]) {
        walk(spec, &mut faults);
    }
    match syntax::read::<Document<Spec>>(manifest) {
        Ok(document) if faults.is_empty() => return Ok(document.spec),
        Ok(_) => {}
        Err(more) => faults.extend(more),
    }
    Err(faults)
}

fn walk(node: &Node<'_>, faults: &mut Vec<Fault>) {
    let length = node.elements().len();
    if length > MAX_ENTRIES {
        let fault =
            Fault::new(format!("a list has {length} entries, and the limit is {MAX_ENTRIES}"));
        faults.push(fault.help("use a glob or a selector in place of many names").at(node.span));
    }
    repeated_keys(node, faults);
    for entry in
        node.entries().iter().filter(|it| it.node.is_null() && CONDITIONS.contains(&&*it.key))
    {
        let fault = Fault::new(format!("the list `{}` is empty", entry.key));
        faults.push(fault.help("give it an entry, or leave the field out").at(entry.span()));
    }
    for element in node.elements() {
        walk(element, faults);
    }
    for entry in node.entries() {
        match &*entry.key {
            // The keys of these maps are the user's own, and name no field.
            "labels" | "matchLabels" | "fromLabels" | "toLabels" => {
                repeated_keys(&entry.node, faults);
            }
            _ => walk(&entry.node, faults),
        }
    }
}

fn repeated_keys(node: &Node<'_>, faults: &mut Vec<Fault>) {
    let mut seen = BTreeSet::new();
    if let Some(again) = node.entries().iter().find(|entry| !seen.insert(&entry.key)) {
        let fault = Fault::new(format!("{} is written twice", quoted(&again.key)));
        faults.push(fault.help("only the last would count, so join them").at(again.key_span));
    }
}
