//! Text to objects: finds the manifests in a source, and reads those of the kinds in the table.
//!
//! May use: `base`, `model`.

mod deployer;
mod document;
mod endpoint_slices;
mod field_filter;
mod identity;
mod layout;
mod live_object;
mod near_miss;
mod network;
mod noticed;
mod outline;
mod path;
mod placeholder;
mod placement;
mod recognize;

use std::sync::LazyLock;

pub use deployer::Deployer;
pub(crate) use document::{Document, Documents};
pub(crate) use endpoint_slices::EndpointSlices;
pub(crate) use field_filter::FieldFilter;
#[cfg(test)]
pub(crate) use layout::Located;
pub(crate) use layout::locate;
pub use layout::{FileRole, KUSTOMIZATIONS, cluster_folder};
pub(crate) use live_object::read_object;
pub use live_object::{LiveObject, ObjectKey, used_fields};
pub(crate) use near_miss::{NearMisses, misspelt_type};
pub(crate) use network::{concerns_network, recognize_network};
pub(crate) use noticed::Noticed;
pub use outline::Outline;
pub(crate) use path::{kind_along_the_path, recognize_along_the_path};
pub(crate) use placement::{CLUSTERS, Layer, Placement};

use crate::base::{
    Code, Fault, File, Finding, Name, Node, Sink, Source, Span, Value, quoted, syntax,
};
use crate::model::{EXPORT_TO, Object, ObjectHeader};
use recognize::{Recognized, recognize};

/// A manifest of a kind that we read.
pub(crate) struct Manifest<'n, 'a> {
    pub header: ObjectHeader,
    pub node: &'n Node<'a>,
}

impl Manifest<'_, '_> {
    pub(crate) fn to_object(&self) -> Option<Object> {
        Object::read(&self.header, self.node)
    }
}

/// What [`scan`] comes across.
pub(crate) enum Found<'n, 'a> {
    Manifest(TypeMeta<'n>, Manifest<'n, 'a>),
    /// Text that cannot be parsed, or a manifest that is too broken to have an identity.
    Fault(Box<Finding>),
    /// A document that no export decision reads.
    Other(TypeMeta<'n>, &'n Node<'a>),
    /// A list whose items are all of this type. They come one by one.
    List(TypeMeta<'n>),
}

/// Shows `visit` each document of `source`, with lists unpacked.
pub(crate) fn scan<'a>(
    source: &'a Source,
    default_namespace: &Name,
    visit: impl FnMut(Found<'_, 'a>),
) {
    syntax::parse(
        &source.text,
        &mut Scanner { file: &File::of(source), default_namespace, may_be_template: true, visit },
    );
}

/// What findings call an object that comes from an API server.
static CLUSTER: LazyLock<File> = LazyLock::new(|| File::named("<cluster>"));

/// Parses the JSON of one object that comes from an API server.
pub(crate) fn parse_stored(json: &str) -> Result<Node<'_>, Box<Finding>> {
    Ok(syntax::parse_one_json(json).map_err(|fault| Finding::unreadable(&CLUSTER, &fault))?)
}

/// Reads such an object. None if it has no kind that export decisions or the checks of routes read.
pub(crate) fn read_stored(
    node: &Node<'_>,
    implied: TypeMeta<'_>,
    namespace: Option<&Name>,
) -> Result<Option<Object>, Box<Finding>> {
    static DEFAULT: LazyLock<Name> = LazyLock::new(|| "default".into());
    let (mut read, default_namespace) = (Ok(None), namespace.unwrap_or(&DEFAULT));
    let visit = |found: Found<'_, '_>| {
        read = match found {
            Found::Manifest(_, manifest) => Ok(manifest.to_object()),
            Found::Fault(finding) => Err(finding),
            Found::Other(meta, node) => {
                let manifest = recognize_along_the_path(meta, node, &CLUSTER, default_namespace);
                let route = manifest.and_then(Result::ok).filter(|it| it.header.id.kind.is_route());
                Ok(route.and_then(|route| route.to_object()))
            }
            Found::List(_) => Ok(None),
        };
    };
    Scanner { file: &CLUSTER, default_namespace, may_be_template: false, visit }
        .manifest(node, implied);
    read
}

struct Scanner<'s, F> {
    file: &'s File,
    default_namespace: &'s Name,
    /// False for what an API server has stored, where `{{` is only text.
    may_be_template: bool,
    visit: F,
}

/// A manifest's `apiVersion` and `kind`.
#[derive(Clone, Copy, Default)]
pub(crate) struct TypeMeta<'n> {
    pub api_version: Option<&'n str>,
    pub kind: Option<&'n str>,
}

impl<'n> TypeMeta<'n> {
    fn of(node: &'n Node<'_>) -> Self {
        let text = |key| node.get(&[key]).and_then(Node::text).filter(|text| !text.is_empty());
        Self { api_version: text("apiVersion"), kind: text("kind") }
    }
}

impl<'a, F: FnMut(Found<'_, 'a>)> Scanner<'_, F> {
    /// The items of a `ServiceList` have no type of their own, so they take `implied`.
    fn manifest(&mut self, node: &Node<'a>, implied: TypeMeta<'_>) {
        let own = TypeMeta::of(node);
        let meta = TypeMeta {
            api_version: own.api_version.or(implied.api_version.filter(|_| implied.kind.is_some())),
            kind: own.kind.or(implied.kind),
        };
        if let Some(fault) = missing_separator(node).or_else(|| cut_short(node, meta)) {
            return self.unreadable(fault);
        }
        // An `IPAllowList` is no list.
        if let Some(item_kind) = meta.kind.and_then(|kind| kind.strip_suffix("List"))
            && node.get(&["spec"]).is_none()
            && (item_kind.is_empty() || node.entry(&["items"]).is_some())
        {
            return self
                .list(node, TypeMeta { kind: Some(item_kind).filter(|k| !k.is_empty()), ..meta });
        }
        let found = match recognize(meta, node) {
            Recognized::Other => Found::Other(meta, node),
            Recognized::Mistaken(fault) => {
                let finding =
                    Finding::in_file(Code::InvalidObject, self.file, node.span, fault.to_string());
                let name = node.get(&["metadata", "name"]).and_then(Node::text).map(Name::from);
                let finding = Finding { kind: meta.kind.map(Name::from), name, ..finding };
                Found::Fault(Box::new(finding.detailed_by(&fault)))
            }
            Recognized::Known(..)
                if self.may_be_template
                    && let Some(span) = template_action(node) =>
            {
                return self.unreadable(syntax::unrendered_template().at(span));
            }
            Recognized::Known(kind, group) => {
                match identity::read(node, kind, group, self.file, self.default_namespace) {
                    Ok(header) => Found::Manifest(meta, Manifest { header, node }),
                    Err(finding) => Found::Fault(finding),
                }
            }
        };
        (self.visit)(found);
    }

    fn list(&mut self, list: &Node<'a>, implied: TypeMeta<'_>) {
        (self.visit)(Found::List(implied));
        let Some(items) = list.get(&["items"]) else { return };
        if implied.api_version.is_some() && !matches!(items.value, Value::List(_)) {
            self.unreadable(Fault::new("`items` is not a list").at(list.span_of(&["items"])));
        }
        for item in items.elements() {
            self.manifest(item, implied);
        }
    }
}

impl<'a, F: FnMut(Found<'_, 'a>)> Sink<'a> for Scanner<'_, F> {
    fn document(&mut self, document: Node<'a>) {
        // A bare list of manifests is what `jq .items` prints.
        for node in document.elements().iter().chain([&document]) {
            self.manifest(node, TypeMeta::default());
        }
    }

    fn item(&mut self, item: Node<'a>) -> Option<Node<'a>> {
        let TypeMeta { api_version: Some(_), kind: Some(_) } = TypeMeta::of(&item) else {
            return Some(item);
        };
        self.manifest(&item, TypeMeta::default());
        None
    }

    fn unreadable(&mut self, fault: Fault) {
        (self.visit)(Found::Fault(Box::new(Finding::unreadable(self.file, &fault))));
    }
}

/// Two manifests without a `---` between them parse as one, in which the first is lost.
fn missing_separator(node: &Node<'_>) -> Option<Fault> {
    let second = |key: &str| node.entries().iter().filter(|entry| entry.key == key).nth(1);
    let first_of_second = [second("metadata"), second("apiVersion"), second("kind")]
        .into_iter()
        .flatten()
        .min_by_key(|entry| entry.key_span.line)
        .filter(|_| second("metadata").is_some() && node.entry(&["kind"]).is_some())?;
    let fault = Fault::new("two manifests run together").help("put a line `---` between them");
    Some(fault.at(first_of_second.span()))
}

/// `kubectl` prints a list's `kind` last, so a dump that broke off has none.
fn cut_short(node: &Node<'_>, meta: TypeMeta<'_>) -> Option<Fault> {
    let items =
        node.entry(&["items"]).filter(|_| meta.api_version.is_some() && meta.kind.is_none())?;
    Some(Fault::new("this list has no `kind`").help("the dump may be cut short").at(items.span()))
}

fn unknown_version(api_version: &str) -> Fault {
    match api_version {
        "" => Fault::new("it has no `apiVersion`"),
        _ => Fault::new(format!("unknown API version {}", quoted(api_version))),
    }
}

/// Between quotes, a template's action is valid YAML. It is looked for where no user means it.
pub(crate) fn template_action(manifest: &Node<'_>) -> Option<Span> {
    let metadata = manifest.get(&["metadata"])?;
    let labels = metadata.get(&["labels"]).map_or(&[][..], Node::entries).iter().map(|it| &it.node);
    let paths: [&[&str]; 4] =
        [&["name"], &["namespace"], &["annotations", EXPORT_TO], &["annotations", CLUSTERS]];
    let mut values = paths.into_iter().filter_map(|path| metadata.get(path)).chain(labels);
    values
        .find(|value| value.text().is_some_and(|text| text.contains("{{")))
        .map(|value| value.span)
}
