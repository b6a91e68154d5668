//! Meshes in few words, and a proxy that answers from a map.

use std::cell::RefCell;
use std::collections::BTreeMap;

use exportgate_core::filter::{Event, Filter, Options, Proxy, Role, Step};
use exportgate_core::{Fleet, Source};
use serde_json::{Value, json};

/// The cluster `east`, with objects written `KIND [NAMESPACE/]NAME SPEC`.
pub(crate) fn fleet(objects: &[impl AsRef<str>]) -> Fleet {
    let manifest = |object: &str| {
        let mut words = object.splitn(3, ' ');
        let [kind, id, rest] = [(); 3].map(|()| words.next().unwrap());
        let (namespace, name) = id.split_once('/').unwrap_or(("default", id));
        let version = match kind {
            "VirtualService" => "networking.istio.io/v1",
            "HTTPRoute" => "gateway.networking.k8s.io/v1",
            _ if kind.contains("Export") => "exportgate.io/v1alpha1",
            _ => "v1",
        };
        let (labels, spec) = if kind == "Namespace" { (rest, "{}") } else { ("{}", rest) };
        let metadata = format!("{{namespace: {namespace}, name: {name}, labels: {labels}}}");
        format!("---\napiVersion: {version}\nkind: {kind}\nmetadata: {metadata}\nspec: {spec}\n")
    };
    let text: String = objects.iter().map(|object| manifest(object.as_ref())).collect();
    let source = Source::new("mesh.yaml", &text).in_cluster("east");
    let mut options = exportgate_core::Options::default();
    options.now = "2027-01-01T00:00:00Z".parse().ok();
    Fleet::read([&source], options).unwrap()
}

pub(crate) fn config(fleet: &Fleet, role: Role, choose: impl FnOnce(&mut Options)) -> Value {
    let mut options = Options::default();
    choose(&mut options);
    json!(fleet.filter_config(Some("east"), role, &options).unwrap())
}

/// Properties by their path with dots, and headers by their name.
#[derive(Clone, Default)]
pub(crate) struct Fake {
    values: RefCell<BTreeMap<String, Vec<u8>>>,
    pub asked: RefCell<Vec<String>>,
}

impl Fake {
    pub(crate) fn with(&self, key: &str, value: impl AsRef<[u8]>) -> Self {
        let more = self.clone();
        more.values.borrow_mut().insert(key.to_owned(), value.as_ref().to_vec());
        more
    }

    /// A map of one pair, as the ABI encodes it.
    pub(crate) fn with_pair(&self, path: &str, key: &str, value: &str) -> Self {
        let sizes =
            [1, key.len(), value.len()].map(|size| u32::try_from(size).unwrap().to_le_bytes());
        self.with(path, [sizes.as_flattened(), format!("{key}\0{value}\0").as_bytes()].concat())
    }

    pub(crate) fn certified(&self, domain: &str, namespace: &str) -> Self {
        let id = format!("spiffe://{domain}/ns/{namespace}/sa/default");
        self.with("connection.uri_san_peer_certificate", id)
    }

    pub(crate) fn compile(&self, config: &Value) -> Filter {
        Filter::new(config.to_string().as_bytes(), self).unwrap()
    }

    /// The reason for the caller's first data.
    pub(crate) fn reason(&self, config: &Value) -> String {
        let call = self.clone();
        let step = self.compile(config).on(Event::CallerData, &call);
        let reason = call.property(&["exportgate.reason"]);
        assert_eq!(step, if reason.is_some() { Step::Refuse } else { Step::Pass });
        reason.map_or("Allowed".to_owned(), |reason| String::from_utf8(reason).unwrap())
    }
}

impl Proxy for Fake {
    fn property(&self, path: &[&str]) -> Option<Vec<u8>> {
        self.header(&path.join("."))
    }

    fn set_property(&self, key: &str, value: &[u8]) {
        self.values.borrow_mut().insert(key.to_owned(), value.to_vec());
    }

    fn header(&self, name: &str) -> Option<Vec<u8>> {
        self.asked.borrow_mut().push(name.to_owned());
        self.values.borrow().get(name).cloned()
    }

    fn count(&self, _: usize) {}
}
