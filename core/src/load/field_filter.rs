//! Drops the bookkeeping of an object under review, in one pass and without building a tree.
//!
//! Most of what an API server sends is bookkeeping: `managedFields`, `status`, and the copy that
//! `kubectl apply` keeps in an annotation.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::model::LAST_APPLIED;

/// Which fields of a map are kept. Every unknown field is, since it may be a mistake.
#[derive(Clone, Copy, Debug)]
pub(crate) enum FieldFilter {
    All,
    Nothing,
    /// All fields, with a filter of their own for some.
    AllBut(&'static [(&'static str, FieldFilter)]),
}

use FieldFilter::{All, AllBut, Nothing};

impl FieldFilter {
    pub(crate) const FOR_REVIEW: Self =
        AllBut(&[("metadata", Self::METADATA), ("status", Nothing)]);

    const METADATA: Self = AllBut(&[
        ("managedFields", Nothing),
        ("uid", Nothing),
        ("resourceVersion", Nothing),
        ("creationTimestamp", Nothing),
        ("annotations", AllBut(&[(LAST_APPLIED, Nothing)])),
    ]);

    /// The JSON that is left of the map which `json` is at.
    pub(crate) fn apply<'de, D: Deserializer<'de>>(
        self,
        json: D,
    ) -> Result<Box<RawValue>, D::Error> {
        let mut kept = Vec::with_capacity(512);
        Filtering { filter: self, kept: &mut kept }.deserialize(json)?;
        let text = String::from_utf8(kept).map_err(de::Error::custom)?;
        RawValue::from_string(text).map_err(de::Error::custom)
    }

    fn for_field(self, key: &str) -> Self {
        let AllBut(fields) = self else { return self };
        fields.iter().find(|(name, _)| *name == key).map_or(All, |(_, filter)| *filter)
    }
}

struct Filtering<'k> {
    filter: FieldFilter,
    kept: &'k mut Vec<u8>,
}

#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de> DeserializeSeed<'de> for Filtering<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        if let All = self.filter {
            self.kept.extend_from_slice(<&RawValue>::deserialize(json)?.get().as_bytes());
            return Ok(());
        }
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Filtering<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.kept.extend(b"null");
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        self.kept.push(b'{');
        let start = self.kept.len();
        while let Some(Key(key)) = map.next_key()? {
            let filter = self.filter.for_field(&key);
            if let Nothing = filter {
                map.next_value::<IgnoredAny>()?;
                continue;
            }
            self.kept.extend((self.kept.len() > start).then_some(b','));
            serde_json::to_writer(&mut *self.kept, &key).map_err(de::Error::custom)?;
            self.kept.push(b':');
            map.next_value_seed(Filtering { filter, kept: self.kept })?;
        }
        self.kept.push(b'}');
        Ok(())
    }
}
