//! A file's documents as JSON, whatever they are, for those who render a repository.

use std::collections::BTreeMap;

use crate::base::{Error, Fault, File, Finding, Node, Place, Sink, Source, Span, Value, syntax};

/// One document of a file, or one item of a list.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outline {
    /// What `kubectl` would send for it.
    pub json: serde_json::Value,
    /// Where each value stands, with its key, by its JSON pointer.
    pub places: BTreeMap<String, Place>,
    /// The same for the first character of each literal block, whose lines are lines of the file.
    pub blocks: BTreeMap<String, Place>,
}

impl Outline {
    /// The documents of `source`, but for the empty ones. It fails on text that is no YAML or JSON,
    /// and on a manifest that would silently mean something else as JSON.
    pub fn of(source: &Source) -> Result<Vec<Self>, Error> {
        let mut reader = Reader { file: File::of(source), found: Vec::new(), faults: Vec::new() };
        syntax::parse(&source.text, &mut reader);
        let Reader { found, faults, .. } = reader;
        if faults.is_empty() { Ok(found) } else { Err(Error::from_findings(faults)) }
    }
}

struct Reader {
    file: File,
    found: Vec<Outline>,
    faults: Vec<Finding>,
}

impl<'a> Sink<'a> for Reader {
    fn document(&mut self, document: Node<'a>) {
        self.add(&document);
    }

    fn unreadable(&mut self, fault: Fault) {
        self.faults.push(Finding::unreadable(&self.file, &fault));
    }
}

impl Reader {
    fn add(&mut self, node: &Node<'_>) {
        let kind = node.text_at(&["kind"]);
        if let Some(fault) = super::missing_separator(node).or_else(|| kind.and(bare_tilde(node))) {
            self.unreadable(fault);
        } else if kind.is_some_and(|it| it.ends_with("List")) && node.entry(&["items"]).is_some() {
            node.list(&["items"]).iter().for_each(|item| self.add(item));
        } else if !node.is_null() {
            let (places, blocks) = Default::default();
            let mut outline = Outline { json: node.to_json(), places, blocks };
            self.place(node, String::new(), node.span, &mut outline);
            self.found.push(outline);
        }
    }

    fn place(&self, node: &Node<'_>, pointer: String, span: Span, all: &mut Outline) {
        for (index, element) in node.elements().iter().enumerate() {
            self.place(element, format!("{pointer}/{index}"), element.span, all);
        }
        for entry in node.entries() {
            let key = entry.key.replace('~', "~0").replace('/', "~1");
            self.place(&entry.node, format!("{pointer}/{key}"), entry.span(), all);
        }
        if let Value::Block(_) = node.value {
            all.blocks.insert(pointer.clone(), self.file.place(node.span));
        }
        all.places.insert(pointer, self.file.place(span));
    }
}

/// As JSON, `exportTo: ~` is unset, which is the opposite of what its author meant.
fn bare_tilde(manifest: &Node<'_>) -> Option<Fault> {
    let paths: [&[&str]; 3] = [
        &["spec", "exportTo"],
        &["spec", "limits", "exportTo"],
        &["metadata", "annotations", crate::model::EXPORT_TO],
    ];
    let written = paths.into_iter().filter_map(|path| Some(&manifest.entry(path)?.node));
    let mut values = written.flat_map(|node| node.elements().iter().chain([node]));
    let tilde = values.find(|node| matches!(node.value, Value::Tilde))?;
    Some(syntax::bare_tilde().at(tilde.span))
}
