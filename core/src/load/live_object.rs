//! One object from an API server, and its identity.

use derive_more::Display;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use super::CLUSTER;
use super::placeholder::with_readable_part;
use super::recognize::known_kind;
use crate::base::{Error, Node};
use crate::load::{TypeMeta, identity, parse_stored, read_stored};
use crate::model::{Kind, Object, ObjectId};

/// The identity of an object of a kind that exportgate reads.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display)]
pub struct ObjectKey(pub(crate) ObjectId);

impl ObjectKey {
    /// None for a kind that exportgate does not read. The core group is `""`.
    pub fn new(group: &str, kind: &str, namespace: Option<&str>, name: &str) -> Option<Self> {
        let route = || {
            Kind::named(kind).filter(|it| it.is_route()).and_then(|it| Some((it, it.group(group)?)))
        };
        let (kind, group) = known_kind(group, kind).or_else(route)?;
        let namespace = namespace.filter(|_| kind.info().is_namespaced).map(Into::into);
        Some(Self(ObjectId { kind, group, namespace, name: name.into() }))
    }

    /// Its API group.
    pub fn group(&self) -> &'static str {
        self.0.group
    }

    /// Its kind, such as `Service`.
    pub fn kind(&self) -> String {
        self.0.kind.to_string()
    }

    /// Its namespace, unless its kind has none.
    pub fn namespace(&self) -> Option<&str> {
        self.0.namespace.as_deref()
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.0.name
    }
}

/// A checked object, cut down to the fields that exportgate reads.
#[derive(Clone, Debug)]
pub struct LiveObject {
    pub(crate) object: Object,
    pub(crate) manifest: Box<RawValue>,
}

impl LiveObject {
    /// Reads one object's JSON. None if exportgate has no use for it.
    ///
    /// An object that breaks its schema is read too, since a cluster must know that it has one.
    /// Only one that has no identity is an error.
    pub fn read(json: &str) -> Result<Option<Self>, Error> {
        let no_object = |cause: &str| Error::new(format!("this is no Kubernetes object: {cause}"));
        let node = parse_stored(json).map_err(|finding| no_object(&finding.message))?;
        TypeMeta::of(&node).kind.ok_or_else(|| no_object("it has no `kind`"))?;
        let read = read_stored(&node, TypeMeta::default(), None);
        let Some(object) = read.map_err(|finding| Error::new(finding.message))? else {
            return Ok(None);
        };
        let manifest =
            to_raw_value(&used_by(&object, &node)).map_err(|it| no_object(&it.to_string()))?;
        Ok(Some(Self { object: with_readable_part(object, &node), manifest }))
    }

    /// Reads the JSON that an API server has stored under `key`. None if exportgate has no use for it.
    ///
    /// What cannot be read is an invalid object, whose metadata guardrails still select by.
    pub fn read_as(key: &ObjectKey, json: &str) -> Option<Self> {
        let cause = match Self::read(json) {
            Ok(Some(Self { object: Object::Invalid(invalid), .. })) if !key.0.kind.is_rule() => {
                invalid.findings.first().map(|it| it.message.clone()).unwrap_or_default()
            }
            Ok(read) => return read,
            Err(error) => error.message,
        };
        Some(Self::placeholder(key, json, &cause))
    }

    /// Its identity.
    pub fn key(&self) -> ObjectKey {
        ObjectKey(self.object.header().id.clone())
    }
}

/// One object's JSON with only the fields that exportgate reads. None if it does not read the kind.
pub fn used_fields(json: &str) -> Option<Value> {
    let node = parse_stored(json).ok()?;
    let kind = Kind::named(TypeMeta::of(&node).kind?)?;
    let header = identity::read(&node, kind, "", &CLUSTER, &"default".into()).ok()?;
    Some(used_by(&Object::read(&header, &node)?, &node))
}

/// An invalid object is kept whole, since its fault may be a field that no reader knows.
fn used_by(object: &Object, node: &Node<'_>) -> Value {
    match object {
        Object::Invalid(_) => node.to_json(),
        _ => node.to_json_with(|field| field.is_used.get()),
    }
}

/// Reads a manifest that says its own type and namespace.
pub(crate) fn read_object(json: &RawValue) -> Result<Option<Object>, Error> {
    let read = parse_stored(json.get()).and_then(|it| read_stored(&it, TypeMeta::default(), None));
    read.map_err(|finding| Error::new(finding.message))
}
