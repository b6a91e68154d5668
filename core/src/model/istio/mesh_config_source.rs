//! The objects that hold a MeshConfig: istiod's ConfigMap, and the IstioOperator that makes one.

use std::sync::Arc;

use super::revision::DEFAULT;
use super::traffic_settings::Network;
use crate::base::{Entry, Fault, Name, Node, Span, Value, syntax};
use crate::model::{Defaults, FromManifest, Kind, MeshConfig, ObjectHeader};

/// Where an IstioOperator can have a MeshConfig. A field of the second replaces that of the first.
const IN_OPERATOR: [&[&str]; 2] = [&["spec", "values", "meshConfig"], &["spec", "meshConfig"]];
/// Where it can name the Istio profile that it starts from.
const PROFILE: [&[&str]; 3] = [
    &["spec", "profile"],
    &["spec", "values", "profile"],
    &["spec", "values", "global", "profile"],
];

/// An object that may hold the MeshConfig. Any tenant can write one, so its faults count only if
/// it is the one that is chosen.
#[derive(Debug)]
pub(crate) struct MeshConfigSource {
    pub header: ObjectHeader,
    /// None for a ConfigMap of a name that no istiod looks for.
    pub revision: Option<Name>,
    /// As the API server writes it, so that the order of the text is the order in time.
    pub created: Option<Box<str>>,
    /// False for an IstioOperator that only names a profile.
    pub is_written: bool,
    pub config: Result<Arc<MeshConfig>, Vec<Fault>>,
}

impl FromManifest for MeshConfigSource {
    /// False for the many ConfigMaps that hold something else, and for an IstioOperator that only
    /// installs a gateway.
    fn is_relevant(kind: Kind, node: &Node<'_>) -> bool {
        match kind {
            Kind::ConfigMap => node.entry(&["data", "mesh"]).is_some(),
            _ => !lacks_istiod(node),
        }
    }

    fn read(header: ObjectHeader, node: &Node<'_>) -> Result<Self, Vec<Fault>> {
        let text = |path| node.get(path).and_then(Node::text).filter(|text| !text.is_empty());
        let is_config_map = header.id.kind == Kind::ConfigMap;
        let (revision, config) = if is_config_map {
            let name = &**header.name();
            let read = |mesh| MeshConfig::read(header.clone(), &mesh, Defaults::Sidecars);
            (
                (name == "istio").then_some(DEFAULT).or(name.strip_prefix("istio-")),
                embedded(node).and_then(read),
            )
        } else {
            let config = MeshConfig::read(header.clone(), &merged(node), operator_defaults(node));
            (text(&["spec", "revision"]).or(Some(DEFAULT)), config)
        };
        Ok(Self {
            revision: revision.map(Name::from),
            created: text(&["metadata", "creationTimestamp"]).map(Box::from),
            is_written: is_config_map || is_written(node),
            config: config.map(|mut config| {
                config.traffic.networks = networks(node);
                Arc::new(config)
            }),
            header,
        })
    }
}

/// istiod too goes on without networks if it cannot read them.
fn networks(node: &Node<'_>) -> Vec<Network> {
    let embedded =
        node.text_at(&["data", "meshNetworks"]).and_then(|it| syntax::parse_one(it).ok());
    let of_config_map = embedded.as_ref().and_then(|it| it.get(&["networks"]));
    let of_operator = || node.get(&["spec", "values", "global", "meshNetworks"]);
    of_config_map.or_else(of_operator).map(Network::read_all).unwrap_or_default()
}

/// The profile `empty` installs only the components that the IstioOperator turns on.
fn lacks_istiod(operator: &Node<'_>) -> bool {
    let istiod = operator.get(&["spec", "components", "pilot", "enabled"]);
    operator.get(&["spec", "profile"]).and_then(Node::text) == Some("empty")
        && !istiod.is_some_and(|enabled| matches!(enabled.value, Value::Bool(true)))
}

fn is_written(operator: &Node<'_>) -> bool {
    IN_OPERATOR.iter().any(|path| operator.get(path).is_some())
}

fn operator_defaults(operator: &Node<'_>) -> Defaults {
    let mut profiles = PROFILE.iter().filter_map(|path| operator.get(path)?.text()).peekable();
    if profiles.peek().is_none() {
        Defaults::Unknown
    } else if profiles.any(|name| matches!(name, "ambient" | "openshift-ambient")) {
        Defaults::Ambient
    } else {
        Defaults::Sidecars
    }
}

/// An IstioOperator's MeshConfig, from both places.
fn merged<'a>(operator: &Node<'a>) -> Node<'a> {
    let [below, above] =
        IN_OPERATOR.map(|path| operator.get(path).inspect(|it| it.mark_used(true)));
    match (below, above) {
        (Some(below), Some(above @ Node { value: Value::Map(own), .. })) => {
            let is_kept = |entry: &&Entry<'_>| above.entry(&[&entry.key]).is_none();
            let entries = below.entries().iter().filter(is_kept).chain(own).cloned().collect();
            Node::new(above.span, Value::Map(entries))
        }
        _ => above.or(below).cloned().unwrap_or_default(),
    }
}

/// Parses a ConfigMap's key `mesh`, keeping positions in the outer file where that is possible.
fn embedded<'n>(config_map: &'n Node<'_>) -> Result<Node<'n>, Vec<Fault>> {
    let key = config_map.span_of(&["data", "mesh"]);
    let Some(outer) = config_map.get(&["data", "mesh"]) else { return Ok(Node::default()) };
    let to_outer = |inner: Span| match outer.value {
        Value::Block(_) => Span {
            line: key.line.saturating_add(inner.line),
            column: outer.span.column.saturating_add(inner.column).saturating_sub(1),
            ..inner
        },
        _ => key,
    };
    let not_text = || vec![Fault::new("`data.mesh` is not text").help("write `mesh: |`").at(key)];
    let mut mesh = syntax::parse_one(outer.text().ok_or_else(not_text)?).map_err(|mut fault| {
        fault.span = fault.span.map(to_outer);
        vec![fault]
    })?;
    mesh.relocate(&to_outer);
    Ok(mesh)
}
