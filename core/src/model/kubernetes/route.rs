//! An Ingress, or a route of the Gateway API: which Services it leads to, and from where.

use crate::base::{Fault, Name, Node, Spanned, syntax};
use crate::model::{FromManifest, Kind, ObjectHeader};

#[derive(Debug)]
pub(crate) struct Route {
    pub header: ObjectHeader,
    pub parents: Vec<Parent>,
    /// Services, by namespace and name.
    pub backends: Vec<Spanned<(Name, Name)>>,
}

/// Whose calls a route takes. The first two are named by their namespace and name.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Parent {
    Gateway(Name, Name),
    /// Those that the mesh's proxies make to this Service.
    Service(Name, Name),
    /// Empty for an Ingress that has none.
    IngressClass(Name),
}

impl FromManifest for Route {
    fn read(header: ObjectHeader, node: &Node<'_>) -> Result<Self, Vec<Fault>> {
        let (parents, backends) = match header.id.kind {
            Kind::Ingress => of_ingress(node, header.namespace()),
            _ => of_gateway_route(node, header.namespace()),
        };
        Ok(Self { header, parents, backends })
    }
}

type Ends = (Vec<Parent>, Vec<Spanned<(Name, Name)>>);

fn of_ingress(node: &Node<'_>, home: &str) -> Ends {
    let class = node.text_at(&["metadata", "annotations", "kubernetes.io/ingress.class"]);
    let class = class.or(node.text_at(&["spec", "ingressClassName"]));
    let paths = node.list(&["spec", "rules"]).iter().flat_map(|it| it.list(&["http", "paths"]));
    let backends = paths.filter_map(|path| path.get(&["backend", "service"]));
    let backends = backends.chain(node.get(&["spec", "defaultBackend", "service"]));
    (
        vec![Parent::IngressClass(class.unwrap_or_default().into())],
        backends.filter_map(|backend| reference(backend, home)).collect(),
    )
}

fn of_gateway_route(node: &Node<'_>, home: &str) -> Ends {
    let parents = node.list(&["spec", "parentRefs"]).iter().filter_map(|parent| {
        let (namespace, name) = reference(parent, home)?.value;
        match parent.text_at(&["kind"]) {
            None | Some("Gateway") => Some(Parent::Gateway(namespace, name)),
            Some("Service") => Some(Parent::Service(namespace, name)),
            Some(_) => None,
        }
    });
    let backends = node.list(&["spec", "rules"]).iter().flat_map(|it| it.list(&["backendRefs"]));
    let is_idle = |it: &Node<'_>| {
        syntax::read_at::<Option<u32>>(it, &["weight"]).is_ok_and(|weight| weight == Some(0))
    };
    let services = backends
        .filter(|it| matches!(it.text_at(&["kind"]), None | Some("Service")) && !is_idle(it));
    (parents.collect(), services.filter_map(|backend| reference(backend, home)).collect())
}

fn reference(node: &Node<'_>, home: &str) -> Option<Spanned<(Name, Name)>> {
    let namespace = node.text_at(&["namespace"]).unwrap_or(home);
    let value = (namespace.into(), node.text_at(&["name"])?.into());
    Some(Spanned { value, span: node.span_of(&["name"]) })
}
