//! Other projects' manifests are read by JSON pointer, since only a few of their fields matter.

use exportgate_core::Source;
use exportgate_core::repository::Outline;
use serde_json::{Map, Value};

use super::gap::{Gap, Result};

pub(super) trait Json {
    /// The value at `pointer`, or null.
    fn at(&self, pointer: &str) -> &Value;

    /// The text there, unless it is empty.
    fn text(&self, pointer: &str) -> Option<&str> {
        self.at(pointer).as_str().filter(|text| !text.is_empty())
    }

    fn is_true(&self, pointer: &str) -> bool {
        self.at(pointer) == true
    }

    fn list(&self, pointer: &str) -> &[Value] {
        self.at(pointer).as_array().map_or(&[], Vec::as_slice)
    }

    fn texts(&self, pointer: &str) -> Vec<&str> {
        self.list(pointer).iter().filter_map(Value::as_str).collect()
    }

    fn entries(&self, pointer: &str) -> Vec<(&String, &Value)> {
        self.at(pointer).as_object().into_iter().flatten().collect()
    }
}

impl Json for Value {
    fn at(&self, pointer: &str) -> &Value {
        self.pointer(pointer).unwrap_or(&Value::Null)
    }
}

/// Lays `above` over `below`, unless it is null: maps are merged, and anything else is replaced. A
/// null within it stays, since that makes Helm drop a default.
pub(super) fn merge(below: &mut Value, above: &Value) {
    match (below, above) {
        (_, Value::Null) => {}
        (Value::Object(below), Value::Object(above)) => {
            for (key, value) in above {
                match below.get_mut(key).filter(|_| !value.is_null()) {
                    Some(earlier) => merge(earlier, value),
                    None => drop(below.insert(key.clone(), value.clone())),
                }
            }
        }
        (below, above) => above.clone_into(below),
    }
}

/// `value` within maps of these keys.
pub(super) fn nested<'k>(keys: impl DoubleEndedIterator<Item = &'k str>, value: Value) -> Value {
    keys.rfold(value, |value, key| Map::from_iter([(key.to_owned(), value)]).into())
}

/// The entries that are neither null nor empty text.
pub(super) fn without_blanks(mut map: Value) -> Value {
    if let Some(entries) = map.as_object_mut() {
        entries.retain(|_, value| !value.is_null() && value != "");
    }
    map
}

/// A value as a template prints it.
pub(super) fn printed(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

/// The first document of YAML that stands in a field, which `what` names. Null if there is none.
pub(super) fn parse(text: &str, what: &str) -> Result<Value> {
    let documents = Outline::of(&Source::new(what, text)).map_err(|error| {
        Gap::failed(format!("{what} cannot be read: {}", Gap::from(error).reason))
    })?;
    Ok(documents.into_iter().next().map(|document| document.json).unwrap_or_default())
}

/// Calls `change` on every key and every text within `value`. A key stays text.
pub(super) fn rewrite(
    value: &mut Value,
    change: &mut impl FnMut(&str) -> Result<Value>,
) -> Result<()> {
    match value {
        Value::String(text) => *value = change(text)?,
        Value::Array(all) => all.iter_mut().try_for_each(|element| rewrite(element, change))?,
        Value::Object(entries) => {
            for (key, mut entry) in std::mem::take(entries) {
                let key = printed(&change(&key)?);
                rewrite(&mut entry, change)?;
                entries.insert(key, entry);
            }
        }
        _ => {}
    }
    Ok(())
}
