//! The part of a VirtualService that says which proxies it sends to which hosts.

use crate::base::{Name, Node, Span, syntax};

#[derive(Debug)]
pub(crate) struct VirtualService {
    /// None of them in a delegate, which has those of the VirtualServices that name it.
    pub gateways: Vec<Box<str>>,
    /// The hosts that it routes or mirrors to.
    pub destinations: Vec<Destination>,
    /// By namespace and name.
    pub delegates: Vec<(Name, Name)>,
}

#[derive(Debug)]
pub(crate) struct Destination {
    pub host: String,
    pub span: Span,
    pub port: Option<u16>,
    pub subset: Option<Box<str>>,
    /// False for a mirror, and for one that has no share of its rule's calls.
    pub takes_calls: bool,
    pub is_mirror: bool,
    /// The only gateways whose calls its rule matches. None where the rule does not choose.
    pub gateways: Option<Vec<Box<str>>>,
    /// The only namespaces whose sidecars Istio sends it for.
    pub source_namespaces: Option<Vec<Box<str>>>,
}

impl Destination {
    /// Whether its rule, of the namespace `home`, matches a gateway's calls, or else the sidecars'.
    pub(crate) fn is_for(&self, gateway: Option<(&str, &str)>, home: &str) -> bool {
        let names =
            |all: &Vec<Box<str>>| all.iter().any(|it| VirtualService::gateway(it, home) == gateway);
        self.gateways.as_ref().is_none_or(names)
    }
}

impl VirtualService {
    /// What `gateways` calls all sidecars.
    pub(crate) const MESH: &str = "mesh";

    pub(super) fn read(manifest: &Node<'_>, home: &str) -> Self {
        let rules = |protocol| manifest.list(&["spec", protocol]).iter();
        let delegates = rules("http").filter_map(|rule| {
            let namespace = rule.text_at(&["delegate", "namespace"]).unwrap_or(home);
            Some((namespace.into(), rule.text_at(&["delegate", "name"])?.into()))
        });
        let http = rules("http").flat_map(|rule| destinations(rule, true));
        let others = rules("tcp").chain(rules("tls")).flat_map(|rule| destinations(rule, false));
        Self {
            gateways: manifest.texts_at(&["spec", "gateways"]).map(Box::from).collect(),
            destinations: http.chain(others).collect(),
            delegates: delegates.collect(),
        }
    }

    /// The namespace and the name of the Gateway that an entry of `gateways` names in `home`.
    pub(crate) fn gateway<'t>(entry: &'t str, home: &'t str) -> Option<(&'t str, &'t str)> {
        let mut labels = entry.split('.');
        match entry.split_once('/') {
            _ if entry == Self::MESH => None,
            Some((".", name)) => Some((home, name)),
            Some(both) => Some(both),
            None => labels.next().map(|name| (labels.next().unwrap_or(home), name)),
        }
    }

    pub(crate) fn is_bound_to_mesh(&self) -> bool {
        self.gateways.is_empty() || self.gateways.iter().any(|name| &**name == Self::MESH)
    }
}

fn destinations(rule: &Node<'_>, is_http: bool) -> Vec<Destination> {
    let matches = rule.list(&["match"]);
    let named = |it: &Node<'_>| it.texts_at(&["gateways"]).map(Box::from).collect::<Vec<_>>();
    let gateways: Vec<_> = matches.iter().map(named).collect();
    let gateways = (!gateways.is_empty() && gateways.iter().all(|names| !names.is_empty()))
        .then(|| gateways.concat());
    let sources = matches.iter().filter_map(|it| it.text_at(&["sourceNamespace"]).map(Box::from));
    let sources = Some(sources.collect::<Vec<_>>()).filter(|names| is_http && !names.is_empty());

    let routes = rule.list(&["route"]);
    let has_share = |it: &Node<'_>| {
        routes.len() == 1 || syntax::read_at::<u32>(it, &["weight"]).is_ok_and(|weight| weight > 0)
    };
    let weighted =
        routes.iter().filter_map(|it| Some((it.get(&["destination"])?, has_share(it), false)));
    let mirrors = rule.list(&["mirrors"]).iter().filter_map(|it| it.get(&["destination"]));
    let targets = weighted.chain(mirrors.chain(rule.get(&["mirror"])).map(|it| (it, false, true)));
    let destination = |(target, takes_calls, is_mirror): (&Node<'_>, bool, bool)| {
        Some(Destination {
            host: target.get(&["host"])?.text()?.to_owned(),
            span: target.span_of(&["host"]),
            port: target.port_at(&["port", "number"]),
            subset: target.text_at(&["subset"]).map(Box::from),
            takes_calls,
            is_mirror,
            gateways: gateways.clone(),
            source_namespaces: sources.clone(),
        })
    };
    targets.filter_map(destination).collect()
}
