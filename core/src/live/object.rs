//! One object from an API server, and its identity.

use std::fmt;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::sieve::Sieve;
use crate::Error;
use crate::kinds::ServiceType;
use crate::manifest::{self, TypeMeta};
use crate::object::{Object, ObjectId};

/// The identity of an object of a kind that exportgate reads.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectKey(pub(crate) ObjectId);

impl ObjectKey {
    /// None for a kind that exportgate does not read. The core group is `""`.
    pub fn new(group: &str, kind: &str, namespace: Option<&str>, name: &str) -> Option<Self> {
        let (kind, group) = manifest::known_kind(group, kind)?;
        let namespace = namespace.filter(|_| kind.is_namespaced()).map(Into::into);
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

impl fmt::Display for ObjectKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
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
        let manifest = serde_json::from_str(json)
            .and_then(|typed: Typed<'_>| {
                typed.sieve().sift(&mut serde_json::Deserializer::from_str(json))
            })
            .map_err(|cause| Error::new(format!("this is no Kubernetes object: {cause}")))?;
        let object = Object::from_json(&manifest)?;
        Ok(object.map(|object| Self { object, manifest }))
    }

    /// Its identity.
    pub fn key(&self) -> ObjectKey {
        ObjectKey(self.object.head().id.clone())
    }
}

/// What it takes to choose an object's sieve.
#[derive(Deserialize)]
struct Typed<'a> {
    kind: String,
    #[serde(borrow)]
    spec: Option<&'a RawValue>,
}

impl Typed<'_> {
    fn sieve(&self) -> Sieve {
        #[derive(Deserialize)]
        struct Spec {
            r#type: ServiceType,
        }
        let spec = self.spec.filter(|_| self.kind == "Service");
        match spec.map(|spec| serde_json::from_str(spec.get())) {
            Some(Ok(Spec { r#type: ServiceType::LoadBalancer | ServiceType::NodePort })) => {
                Sieve::FOR_LOAD_BALANCER
            }
            _ => Sieve::for_cache(&self.kind),
        }
    }
}

impl Object {
    /// Reads a manifest that says its own type and namespace.
    pub(crate) fn from_json(json: &RawValue) -> Result<Option<Self>, Error> {
        manifest::read_json(json.get(), TypeMeta::default(), None)
            .map_err(|finding| Error::new(finding.message))
    }
}
