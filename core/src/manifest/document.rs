//! A cluster's manifests as plain JSON, whatever their kind, for commands that print them again.

use std::collections::BTreeMap;

use serde_json::{Map, Value as Json};

use super::recognize::{Recognized, recognize};
use super::{Manifest, TypeMeta, identity};
use crate::Error;
use crate::finding::{Code, Finding};
use crate::input::{CLUSTERS, named_clusters};
use crate::name::Name;
use crate::object::{Kind, Object};
use crate::source::{Place, Source};
use crate::syntax::{self, Fault, Node, Sink, Value};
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
                syntax::parse(&source.text, &mut self);
            }
        }
        if self.findings.iter().any(|finding| finding.code == Code::Unreadable) {
            return Err(Error::from_findings(self.findings));
        }
        Ok((self.found, self.findings))
    }

    fn manifest(&mut self, node: &Node<'_>, implied: TypeMeta<'_>) {
        let own = TypeMeta::of(node);
        let (Some(api_version), Some(kind)) =
            (own.api_version.or(implied.api_version), own.kind.or(implied.kind))
        else {
            return;
        };
        // An `IPAllowList` is no list.
        if let Some(item_kind) = kind.strip_suffix("List")
            && (item_kind.is_empty() || node.entry(&["items"]).is_some())
        {
            let kind = Some(item_kind).filter(|kind| !kind.is_empty());
            for item in node.get(&["items"]).map_or(&[][..], Node::elements) {
                self.manifest(item, TypeMeta { api_version: Some(api_version), kind });
            }
            return;
        }
        let meta = TypeMeta { api_version: Some(api_version), kind: Some(kind) };
        let object = match recognize(meta, node) {
            Recognized::Known(Kind::ExportTest, _) => return,
            Recognized::Known(kind, group) => {
                let head = identity::read(node, kind, group, &self.file, &self.default_namespace);
                head.ok().and_then(|head| Manifest { head, node }.to_object())
            }
            Recognized::Mistaken(_) | Recognized::Other => None,
        };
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
            .map_err(|fault| self.unreadable(fault.at(entry.span())))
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

impl<'a> Sink<'a> for Documents<'_> {
    fn document(&mut self, document: Node<'a>) {
        for node in document.elements().iter().chain([&document]) {
            self.manifest(node, TypeMeta::default());
        }
    }

    fn unreadable(&mut self, fault: Fault) {
        self.findings.push(Finding::unreadable(&self.file, &fault));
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
