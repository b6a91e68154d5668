//! An Ingress, or a route of the Gateway API: which Services it leads to, and from where.

use serde::Deserialize;

use super::ingress;
use crate::base::{Fault, Name, Node, Span, syntax};
use crate::model::{EntryPoint, FromManifest, Kind, ObjectHeader};

#[derive(Debug)]
pub(crate) struct Route {
    pub header: ObjectHeader,
    pub parents: Vec<Parent>,
    pub backends: Vec<Backend>,
}

/// Whose calls a route takes.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Parent {
    Entry(EntryPoint),
    /// An entry point that takes the route under some controllers only, or that is no Gateway itself.
    PossibleEntry(EntryPoint),
    /// Those that the mesh's proxies make to the Service of this namespace and name.
    Service(Name, Name),
}

/// A Service that a route names.
#[derive(Debug)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub(crate) struct Backend {
    pub namespace: Name,
    pub name: Name,
    pub span: Span,
    /// Whether it is named as a ServiceImport, which stands for its copies in every cluster.
    pub is_import: bool,
    /// False for a mirror, a fallback or an authorizer, and for one whose weight is 0.
    pub takes_calls: bool,
    /// Whether its weight is 0.
    pub is_idle: bool,
    /// Whether AWS's controller takes the name for an action's. To any other it is a Service's.
    pub is_action: bool,
    /// The hosts whose calls go there. Without any, all do.
    pub hosts: Vec<Box<str>>,
}

impl Route {
    pub(crate) fn entry_points(&self) -> impl Iterator<Item = &EntryPoint> {
        self.parents.iter().filter_map(|parent| match parent {
            Parent::Entry(entry_point) | Parent::PossibleEntry(entry_point) => Some(entry_point),
            Parent::Service(..) => None,
        })
    }
}

impl FromManifest for Route {
    fn read(header: ObjectHeader, node: &Node<'_>) -> Result<Self, Vec<Fault>> {
        let (parents, backends) = match header.id.kind {
            Kind::Ingress => ingress::read(node, header.namespace())?,
            _ => read(node, header.namespace())?,
        };
        Ok(Self { header, parents, backends })
    }
}

fn read(node: &Node<'_>, home: &str) -> Result<(Vec<Parent>, Vec<Backend>), Vec<Fault>> {
    let spec: Spec = syntax::read_at(node, &["spec"])?;
    let mut parents: Vec<_> = spec.parent_refs.iter().filter_map(|it| it.to_parent(home)).collect();
    if spec.use_default_gateways.is_some_and(|scope| scope != "None") {
        parents.push(Parent::PossibleEntry(EntryPoint::Gateway("*".into(), "*".into())));
    }
    let mut backends = Vec::new();
    let mut add = |reference: &Reference, node: &Node<'_>, is_filters: bool| {
        let is_import = reference.kind.as_deref() == Some("ServiceImport");
        let is_idle = reference.weight == Some(0);
        backends.extend((is_import || reference.is_service()).then(|| Backend {
            namespace: reference.namespace(home),
            name: reference.name.as_str().into(),
            span: node.span_of(&["name"]),
            is_import,
            takes_calls: !is_filters && !is_idle,
            is_idle,
            is_action: false,
            hosts: spec.hostnames.clone(),
        }));
    };
    for (rule, node) in spec.rules.iter().zip(node.list(&["spec", "rules"])) {
        let references = rule.backend_refs.iter().zip(node.list(&["backendRefs"]));
        references.clone().for_each(|(reference, node)| add(reference, node, false));
        let own = references.flat_map(|(it, node)| it.filters.iter().zip(node.list(&["filters"])));
        for (filter, node) in rule.filters.iter().zip(node.list(&["filters"])).chain(own) {
            for (key, target) in
                [("requestMirror", &filter.request_mirror), ("externalAuth", &filter.external_auth)]
            {
                if let Some((target, node)) = target.as_ref().zip(node.get(&[key, "backendRef"])) {
                    add(&target.backend_ref, node, true);
                }
            }
        }
    }
    Ok((parents, backends))
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    parent_refs: Vec<Reference>,
    use_default_gateways: Option<String>,
    hostnames: Vec<Box<str>>,
    rules: Vec<Rule>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Rule {
    backend_refs: Vec<Reference>,
    filters: Vec<Filter>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Filter {
    request_mirror: Option<FilterTarget>,
    external_auth: Option<FilterTarget>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct FilterTarget {
    backend_ref: Reference,
}

#[derive(Deserialize)]
struct Reference {
    kind: Option<String>,
    namespace: Option<String>,
    name: String,
    weight: Option<u32>,
    #[serde(default)]
    filters: Vec<Filter>,
}

impl Reference {
    fn namespace(&self, home: &str) -> Name {
        self.namespace.as_deref().filter(|name| !name.is_empty()).unwrap_or(home).into()
    }

    fn is_service(&self) -> bool {
        matches!(self.kind.as_deref(), None | Some("" | "Service"))
    }

    fn to_parent(&self, home: &str) -> Option<Parent> {
        let (namespace, name) = (self.namespace(home), self.name.as_str().into());
        Some(match self.kind.as_deref() {
            None | Some("" | "Gateway") => Parent::Entry(EntryPoint::Gateway(namespace, name)),
            Some("Service") => Parent::Service(namespace, name),
            Some("ServiceEntry" | "ServiceImport") => return None,
            // A ListenerSet, or a parent of a kind that may take calls from anywhere.
            Some(_) => Parent::PossibleEntry(EntryPoint::Gateway(namespace, name)),
        })
    }
}
