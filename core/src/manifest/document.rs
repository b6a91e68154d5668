//! A cluster's manifests as plain JSON, whatever their kind, for commands that print them again.

use std::collections::BTreeMap;

use serde_json::{Map, Value as Json};

use super::{Found, TypeMeta, scan};
use crate::Error;
use crate::finding::{Code, Finding};
use crate::input::{CLUSTERS, named_clusters};
use crate::name::Name;
use crate::object::{Kind, Object};
use crate::source::{Place, Source};
use crate::syntax::{Node, Value};
use crate::text::listed;

/// One manifest, with lists unpacked and aliases expanded.
#[derive(Debug)]
pub(crate) struct Document {
    pub json: Json,
    /// What it is to us, if it is of a kind that we read.
    pub object: Option<Object>,
}

/// Of two copies of an object, the one from the higher layer wins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Layer {
    Live,
    #[default]
    Everywhere,
    Own,
}

/// Gathers the manifests of one cluster, in the order of the input.
#[derive(Debug)]
pub(crate) struct Documents<'c> {
    cluster: &'c Name,
    all_clusters: Vec<&'c Name>,
    default_namespace: Name,
    file: Name,
    /// Of the source at hand.
    layer: Layer,
    found: Vec<Document>,
    /// By group, kind, namespace and name: its index in `found`, and the layer that it is from.
    seen: BTreeMap<[String; 4], (usize, Layer)>,
    findings: Vec<Finding>,
}

impl<'c> Documents<'c> {
    pub(crate) fn new(
        cluster: &'c Name,
        all_clusters: Vec<&'c Name>,
        default_namespace: Name,
    ) -> Self {
        let (file, layer, found, seen, findings) = Default::default();
        Self { cluster, all_clusters, default_namespace, file, layer, found, seen, findings }
    }

    /// The manifests, and warnings about those that were left out.
    pub(crate) fn read<'s>(
        mut self,
        sources: impl IntoIterator<Item = &'s Source>,
    ) -> Result<(Vec<Document>, Vec<Finding>), Error> {
        for source in sources {
            if source.cluster.as_ref().is_none_or(|only| only == self.cluster) {
                self.file = source.name.clone();
                self.layer = match source.cluster {
                    _ if source.live => Layer::Live,
                    Some(_) => Layer::Own,
                    None => Layer::Everywhere,
                };
                scan(source, &self.default_namespace.clone(), |found| match found {
                    Found::Manifest(_, it) if it.head.id.kind == Kind::ExportTest => {}
                    Found::Manifest(meta, it) => self.add(meta, it.node, it.to_object()),
                    Found::Other(meta, node) => self.add(meta, node, None),
                    Found::List(_) => {}
                    Found::Fault(finding) => self.findings.push(*finding),
                });
            }
        }
        if self.findings.iter().any(|finding| finding.code == Code::Unreadable) {
            return Err(Error::from_findings(self.findings));
        }
        Ok((self.found, self.findings))
    }

    fn add(&mut self, meta: TypeMeta<'_>, node: &Node<'_>, object: Option<Object>) {
        let TypeMeta { api_version: Some(api_version), kind: Some(kind) } = meta else { return };
        let Some(layer) = self.scope(node) else { return };
        let mut json = Map::new();
        json.extend([("apiVersion".into(), api_version.into()), ("kind".into(), kind.into())]);
        let rest =
            node.entries().iter().filter(|entry| !matches!(&*entry.key, "apiVersion" | "kind"));
        json.extend(rest.map(|entry| (entry.key.to_string(), entry.node.to_json())));

        let text =
            |key| node.get(&["metadata", key]).and_then(Node::text).filter(|t| !t.is_empty());
        let group = api_version.split_once('/').map_or("", |(group, _)| group);
        let id = text("name").map(|name| {
            [group, kind, text("namespace").unwrap_or(&self.default_namespace), name]
                .map(String::from)
        });
        self.keep(Document { json: json.into(), object }, id, layer);
    }

    /// The layer that a manifest is in; none if it is not in this cluster.
    fn scope(&mut self, node: &Node<'_>) -> Option<Layer> {
        let entry = node
            .entry(&["metadata", "annotations", CLUSTERS])
            .filter(|_| self.layer == Layer::Everywhere);
        let Some(entry) = entry else { return Some(self.layer) };
        let clusters = named_clusters(&entry.node)
            .map_err(|fault| Finding::unreadable(&self.file, &fault.at(entry.span())))
            .map_err(|finding| self.findings.push(finding))
            .ok()?;
        if !clusters.iter().any(|name| self.all_clusters.contains(&name)) {
            let message = format!("left out, since the input has no cluster {}", listed(&clusters));
            let place = Place::new(&self.file, entry.span());
            self.findings.push(Finding::new(Code::UnknownCluster, place, message));
        }
        clusters.contains(self.cluster).then_some(Layer::Own)
    }

    /// As in decisions, the higher layer wins, and then the later copy.
    fn keep(&mut self, document: Document, id: Option<[String; 4]>, layer: Layer) {
        let mut fresh = (self.found.len(), layer);
        let (index, was) =
            id.map_or(&mut fresh, |id| self.seen.entry(id).or_insert((self.found.len(), layer)));
        match self.found.get_mut(*index) {
            None => self.found.push(document),
            Some(earlier) if layer >= *was => (*earlier, *was) = (document, layer),
            Some(_) => {}
        }
    }
}

impl Node<'_> {
    /// What `kubectl` would send for it.
    pub(crate) fn to_json(&self) -> Json {
        match &self.value {
            Value::Null | Value::Tilde | Value::Masked => Json::Null,
            Value::Bool(value) => (*value).into(),
            Value::Integer(value) => (*value).into(),
            Value::Float(value) => (*value).into(),
            Value::Text(text) | Value::Block(text) => (**text).into(),
            Value::List(elements) => elements.iter().map(Self::to_json).collect(),
            Value::Map(entries) => {
                entries.iter().map(|entry| (&*entry.key, entry.node.to_json())).collect()
            }
        }
    }
}
