//! Text to trees: YAML and JSON as `kubectl` reads them, with the position of every value.
//!
//! Both parsers build the same [`Node`], and [`read`] turns one into any serde type. So a value has
//! one meaning and one error message, whichever syntax it came in.

mod fault;
pub(crate) mod json;
mod node;
mod read;
mod scalar;
mod yaml;

pub(crate) use fault::Fault;
pub(crate) use node::{Entry, Node, Span, Spanned, Value};
pub(crate) use read::{OnlyChecked, bare_tilde, read, read_at};

/// How deep lists and maps may nest.
const MAX_DEPTH: usize = 128;

/// Receives what a parser finds, as it finds it.
pub(crate) trait Sink<'a> {
    /// A whole document.
    fn document(&mut self, document: Node<'a>);

    /// An element of a document's `items`, offered early so that a dump of a large cluster never
    /// stands in memory as one tree. An element that is handed back stays in its document.
    fn item(&mut self, item: Node<'a>) -> Option<Node<'a>> {
        Some(item)
    }

    /// Text that could not be parsed. Parsing goes on with the next document.
    fn unreadable(&mut self, fault: Fault);
}

/// Parses every document of `text`, which is YAML, JSON or concatenated JSON.
pub(crate) fn parse<'a>(text: &'a str, sink: &mut impl Sink<'a>) {
    if json::is_json(text) { json::parse(text, sink) } else { yaml::parse(text, sink) }
}

/// Parses text that holds one document, and ignores any later ones.
pub(crate) fn parse_one(text: &str) -> Result<Node<'_>, Fault> {
    let mut first = First(None);
    parse(text, &mut first);
    first.0.unwrap_or(Ok(Node::default()))
}

/// The same for text that is known to be JSON and is in no file, so that positions are of no use.
pub(crate) fn parse_one_json(text: &str) -> Result<Node<'_>, Fault> {
    let mut first = First(None);
    json::parse_unplaced(text, &mut first);
    first.0.unwrap_or(Ok(Node::default()))
}

struct First<'a>(Option<Result<Node<'a>, Fault>>);

impl<'a> Sink<'a> for First<'a> {
    fn document(&mut self, document: Node<'a>) {
        self.0.get_or_insert(Ok(document));
    }

    fn unreadable(&mut self, fault: Fault) {
        self.0.get_or_insert(Err(fault));
    }
}

/// Whether the value of `key`, which follows `earlier` in a map `depth` deep, is a list's `items`.
fn holds_items(depth: usize, earlier: &[Entry<'_>], key: &str) -> bool {
    // To offer items early only saves memory, so a document with many keys is not searched through.
    depth == 0 && key == "items" && earlier.iter().take(16).any(|entry| entry.key == "apiVersion")
}

fn too_deep(span: Span) -> Fault {
    Fault::new(format!("lists and maps nest more than {MAX_DEPTH} deep")).at(span)
}

pub(crate) fn unrendered_template() -> Fault {
    Fault::new("this is an unrendered Helm template")
        .help("render it first: `helm template CHART | exportgate check -f -`")
}
