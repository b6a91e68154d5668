//! Drops the fields of a JSON object that nothing reads, in one pass and without building a tree.
//!
//! Most of what an API server sends is bookkeeping: `managedFields`, `status`, and the copy that
//! `kubectl apply` keeps in an annotation.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::kinds::{EXPORT_TO, LAST_APPLIED, MANAGED};

/// Which fields of a map are kept.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Sieve {
    All,
    Nothing,
    Only(&'static [(&'static str, Sieve)]),
    /// All fields, with a sieve of their own for some.
    AllBut(&'static [(&'static str, Sieve)]),
    /// The whole value. If it is this JSON, the fields after it go through another sieve.
    If(&'static str, &'static Sieve),
}

use Sieve::{All, AllBut, If, Nothing, Only};

const METADATA: Sieve = Only(&[
    ("name", All),
    ("namespace", All),
    ("labels", All),
    ("annotations", Only(&[(EXPORT_TO, All), (MANAGED, All)])),
    ("ownerReferences", All),
]);

const REVIEWED_METADATA: Sieve = AllBut(&[
    ("managedFields", Nothing),
    ("uid", Nothing),
    ("resourceVersion", Nothing),
    ("creationTimestamp", Nothing),
    ("annotations", AllBut(&[(LAST_APPLIED, Nothing)])),
]);

const SERVICE_SPEC: Sieve = Only(&[
    ("type", All),
    ("clusterIP", All),
    ("externalIPs", All),
    ("loadBalancerClass", All),
    ("ports", All),
    ("selector", All),
    ("sessionAffinity", All),
    ("sessionAffinityConfig", All),
    ("internalTrafficPolicy", All),
    ("trafficDistribution", All),
]);

impl Sieve {
    /// What is kept of an object for as long as it exists.
    pub(crate) fn for_cache(kind: &str) -> Self {
        const NAMED: Sieve = Only(&[("name", All), ("namespace", All), ("creationTimestamp", All)]);
        const DATED: Sieve = Only(&[
            ("name", All),
            ("namespace", All),
            ("labels", All),
            ("annotations", Only(&[(MANAGED, All)])),
            ("creationTimestamp", All),
        ]);
        macro_rules! object {
            ($($field:expr),+) => { Only(&[("apiVersion", All), ("kind", All), $($field),+]) };
        }
        match kind {
            "Namespace" | "MutatingWebhookConfiguration" => object![("metadata", METADATA)],
            "Service" => object![("metadata", METADATA), ("spec", SERVICE_SPEC)],
            "ServiceExport" => object![("metadata", DATED), ("spec", All)],
            "ConfigMap" => object![("metadata", NAMED), ("data", Only(&[("mesh", All)]))],
            "Node" => object![("metadata", METADATA), ("status", Only(&[("addresses", All)]))],
            _ => object![("metadata", METADATA), ("spec", All)],
        }
    }

    /// Likewise of a Service that may have a load balancer. Its provider and the registry read annotations of any
    /// name, and the registry its addresses.
    pub(crate) const FOR_LOAD_BALANCER: Self = Only(&[
        ("apiVersion", All),
        ("kind", All),
        (
            "metadata",
            Only(&[
                ("name", All),
                ("namespace", All),
                ("labels", All),
                ("annotations", AllBut(&[(LAST_APPLIED, Nothing)])),
                ("ownerReferences", All),
            ]),
        ),
        ("spec", SERVICE_SPEC),
        ("status", Only(&[("loadBalancer", All)])),
    ]);

    /// What is kept of an object under review. An unknown field stays, since it may be a mistake.
    pub(crate) const FOR_REVIEW: Self = AllBut(&[
        ("kind", If("\"Service\"", &Self::FOR_REVIEWED_SERVICE)),
        ("metadata", REVIEWED_METADATA),
        ("status", Nothing),
    ]);

    const FOR_REVIEWED_SERVICE: Self =
        AllBut(&[("metadata", REVIEWED_METADATA), ("spec", SERVICE_SPEC), ("status", Nothing)]);

    /// The JSON that is left of the map which `json` is at.
    pub(crate) fn sift<'de, D: Deserializer<'de>>(
        self,
        json: D,
    ) -> Result<Box<RawValue>, D::Error> {
        let mut kept = Vec::with_capacity(512);
        Sifting { sieve: self, kept: &mut kept }.deserialize(json)?;
        let text = String::from_utf8(kept).map_err(de::Error::custom)?;
        RawValue::from_string(text).map_err(de::Error::custom)
    }

    fn for_field(self, key: &str) -> Self {
        let (fields, otherwise) = match self {
            Only(fields) => (fields, Nothing),
            AllBut(fields) => (fields, All),
            All | Nothing | If(..) => return self,
        };
        fields.iter().find(|(name, _)| *name == key).map_or(otherwise, |(_, sieve)| *sieve)
    }
}

struct Sifting<'k> {
    sieve: Sieve,
    kept: &'k mut Vec<u8>,
}

#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de> DeserializeSeed<'de> for Sifting<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        if let All | If(..) = self.sieve {
            self.kept.extend_from_slice(<&RawValue>::deserialize(json)?.get().as_bytes());
            return Ok(());
        }
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Sifting<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.kept.extend(b"null");
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<(), A::Error> {
        self.kept.push(b'{');
        let start = self.kept.len();
        while let Some(Key(key)) = map.next_key()? {
            let sieve = self.sieve.for_field(&key);
            if let Nothing = sieve {
                map.next_value::<IgnoredAny>()?;
                continue;
            }
            self.kept.extend((self.kept.len() > start).then_some(b','));
            serde_json::to_writer(&mut *self.kept, &key).map_err(de::Error::custom)?;
            self.kept.push(b':');
            map.next_value_seed(Sifting { sieve, kept: self.kept })?;
            if let If(value, next) = sieve
                && self.kept.ends_with(value.as_bytes())
            {
                self.sieve = *next;
            }
        }
        self.kept.push(b'}');
        Ok(())
    }
}
