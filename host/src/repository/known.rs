//! The objects that a cluster has so far, for those that refer to them.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::json::{Json, printed};
use super::object::Object;

/// None for the cluster that the files themselves are applied to.
pub(super) type Cluster = Option<String>;

#[derive(Clone, Debug, Default)]
pub(super) struct Known {
    by_kind_and_name: BTreeMap<(String, String), Vec<Entry>>,
}

#[derive(Clone, Debug)]
struct Entry {
    /// None if it only stands in some file, and counts until a deployed copy is found.
    cluster: Option<Cluster>,
    object: Arc<Object>,
}

/// What one object sees of them.
#[derive(Clone, Copy, Debug)]
pub(super) struct Neighbours<'k> {
    pub known: &'k Known,
    pub cluster: &'k Cluster,
}

impl Known {
    /// It takes the place of any earlier copy.
    pub(super) fn add(&mut self, cluster: &Cluster, object: &Arc<Object>) {
        self.insert(Some(cluster.clone()), object);
    }

    /// Adds one that is not known to be deployed.
    pub(super) fn add_loose(&mut self, object: &Arc<Object>) {
        self.insert(None, object);
    }

    fn insert(&mut self, cluster: Option<Cluster>, object: &Arc<Object>) {
        let key = (object.kind().to_owned(), object.name().to_owned());
        self.by_kind_and_name
            .entry(key)
            .or_default()
            .push(Entry { cluster, object: object.clone() });
    }

    pub(super) fn of_kind<'k>(&'k self, kind: &'k str) -> impl Iterator<Item = &'k Object> {
        let from = self.by_kind_and_name.range((kind.to_owned(), String::new())..);
        from.take_while(move |((own, _), _)| own == kind)
            .flat_map(|(_, all)| all)
            .map(|it| &*it.object)
    }
}

impl<'k> Neighbours<'k> {
    /// A namespace that is left blank may turn out to be any.
    pub(super) fn get(&self, kind: &str, namespace: &str, name: &str) -> Option<&'k Object> {
        let copies = self.known.by_kind_and_name.get(&(kind.to_owned(), name.to_owned()))?;
        let own =
            copies.iter().filter(|it| it.cluster.as_ref().is_none_or(|own| own == self.cluster));
        let possible = own
            .filter(|it| [namespace, ""].contains(&it.object.namespace()) || namespace.is_empty());
        let best =
            possible.max_by_key(|it| (it.cluster.is_some(), it.object.namespace() == namespace));
        best.map(|it| &*it.object)
    }

    /// The object that the reference at `pointer` names: a `kind`, a `name` and perhaps a `namespace`.
    pub(super) fn referred_to(&self, from: &Object, pointer: &str) -> Option<&'k Object> {
        let reference = from.at(pointer);
        let namespace = reference.text("/namespace").unwrap_or(from.namespace());
        self.get(reference.text("/kind")?, namespace, reference.text("/name")?)
    }
}

/// The entries of a ConfigMap or a Secret; none if SOPS has encrypted them.
pub(super) fn data_of(object: &Object) -> Option<BTreeMap<String, String>> {
    let decoded = |text: String| match object.kind() {
        "Secret" => Some(
            String::from_utf8_lossy(&BASE64_STANDARD.decode(text.replace('\n', "")).ok()?)
                .into_owned(),
        ),
        _ => Some(text),
    };
    let data = object
        .entries("/data")
        .into_iter()
        .map(|(key, it)| Some((key.clone(), decoded(printed(it))?)));
    let plain =
        object.entries("/stringData").into_iter().map(|(key, it)| Some((key.clone(), printed(it))));
    object.at("/sops").is_null().then(|| data.chain(plain).collect())?
}
