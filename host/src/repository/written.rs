//! A document as it stands in the repository: which value is on which line.

use std::collections::HashMap;
use std::sync::Arc;

use exportgate_core::repository::Outline;
use exportgate_core::{Place, Source};
use serde_json::Value;

use super::gap::hash;
use super::json::{Json, parse};

/// The fields of one document, or of one manifest in a Helm template.
#[derive(Debug)]
pub(super) struct Written {
    /// Of its name, or else of its start.
    pub place: Place,
    /// For a patch, the name of the object that it is for.
    pub target: Option<String>,
    /// The patches and the values that stand in it as text.
    pub embedded: Vec<Arc<Written>>,
    by_last_key: HashMap<String, Vec<Field>>,
}

#[derive(Debug)]
pub(super) struct Field {
    pub path: FieldPath,
    /// A hash of its value, unless a template makes that.
    pub value: Option<u64>,
    /// In a template, the keys that follow `.Values` on its line.
    pub takes: Vec<String>,
    pub place: Place,
}

/// The way from the top of a document to one of its values.
#[derive(Clone, Debug, Default)]
pub(super) struct FieldPath {
    pub pointer: String,
    /// Without the positions in lists, which patches and loops change.
    pub keys: Vec<String>,
}

impl FieldPath {
    /// The values directly within `value`, which stands at this path, in their order.
    pub(super) fn within<'v>(&self, value: &'v Value) -> Vec<(Self, &'v Value)> {
        let elements = value.list("").iter().enumerate().map(|(index, element)| {
            (Self { pointer: format!("{}/{index}", self.pointer), ..self.clone() }, element)
        });
        let entries = value.entries("").into_iter().map(|(key, entry)| {
            let pointer = format!("{}/{}", self.pointer, key.replace('~', "~0").replace('/', "~1"));
            (Self { pointer, keys: [&self.keys[..], std::slice::from_ref(key)].concat() }, entry)
        });
        elements.chain(entries).collect()
    }
}

impl Written {
    /// For what has no lines of its own in the repository.
    pub(super) fn at(place: Place) -> Self {
        Self { place, target: None, embedded: Vec::new(), by_last_key: HashMap::new() }
    }

    pub(super) fn of(outline: &Outline, fallback: &Place) -> Self {
        let place = ["/metadata/name", ""].iter().find_map(|it| outline.places.get(*it));
        let mut written = Self::at(place.unwrap_or(fallback).clone());
        let operations = outline.json.list("").iter().enumerate();
        for (index, operation) in operations {
            // An operation of a JSON patch writes its value at its path.
            let steps = operation.text("/path").unwrap_or_default().split('/').skip(1);
            let keys = steps.filter(|step| *step != "-" && step.parse::<usize>().is_err());
            let keys = keys.map(|key| key.replace("~1", "/").replace("~0", "~")).collect();
            let path = FieldPath { pointer: format!("/{index}/value"), keys };
            written.add_within(outline, path, operation.at("/value"));
        }
        if outline.json.is_object() && outline.json.at("/kind") != "CustomResourceDefinition" {
            written.add_within(outline, FieldPath::default(), &outline.json);
        }
        written
    }

    /// A patch, for the object that `target` selects or else for the one that it names.
    pub(super) fn of_patch(outline: &Outline, target: &Value, fallback: &Place) -> Self {
        let named = if target.is_null() { outline.json.at("/metadata") } else { target };
        let name = named.text("/name").filter(|name| !name.contains(['*', '|', '[']));
        Self { target: name.map(str::to_owned), ..Self::of(outline, fallback) }
    }

    /// A manifest of a Helm template, from its numbered lines. It is no YAML yet, so only the
    /// indentation tells where a key belongs.
    pub(super) fn of_template(file: &str, lines: &[(&str, u32)]) -> Self {
        let first = lines.first().map_or(1, |(_, number)| *number);
        let mut written = Self::at(line_of(file, first, 1));
        let mut parents: Vec<(usize, String)> = Vec::new();
        for &(line, number) in lines {
            let entry = line.trim_start_matches([' ', '-']);
            let indent = line.len() - entry.len();
            let Some((key, value)) =
                entry.split_once(": ").or(entry.trim_end().strip_suffix(':').zip(Some("")))
            else {
                continue;
            };
            if key.starts_with(['{', '#']) {
                continue;
            }
            parents.retain(|(outer, _)| *outer < indent);
            parents.push((indent, key.trim_matches(['"', '\'']).to_owned()));
            let keys: Vec<_> = parents.iter().map(|(_, key)| key.clone()).collect();
            let place = line_of(file, number, indent + 1);
            if keys == ["metadata", "name"] {
                written.place = place.clone();
            }
            let taken = value.split_once(".Values.").map_or("", |(_, rest)| rest);
            let taken = taken.split([' ', '}', ')', '|']).next().unwrap_or_default();
            written.add(Field {
                path: FieldPath { pointer: String::new(), keys },
                value: parse(value, key).ok().filter(|_| !value.contains("{{")).map(hash),
                takes: taken.split_terminator('.').map(str::to_owned).collect(),
                place,
            });
        }
        written
    }

    /// The fields that have this key.
    pub(super) fn fields(&self, key: &str) -> &[Field] {
        self.by_last_key.get(key).map_or(&[], Vec::as_slice)
    }

    fn add(&mut self, field: Field) {
        let key = field.path.keys.last().cloned().unwrap_or_default();
        self.by_last_key.entry(key).or_default().push(field);
    }

    fn add_within(&mut self, outline: &Outline, path: FieldPath, value: &Value) {
        for (path, value) in path.within(value) {
            self.add_within(outline, path, value);
        }
        let Some(place) = outline.places.get(&path.pointer).cloned() else { return };
        if let (Some("patch" | "patchesStrategicMerge" | "values" | "values.yaml"), Some(text)) =
            (path.keys.last().map(String::as_str), value.as_str())
        {
            self.embed(outline, &path.pointer, text, &place);
        }
        self.add(Field { path, value: Some(hash(value)), takes: Vec::new(), place });
    }

    fn embed(&mut self, outer: &Outline, pointer: &str, text: &str, key: &Place) {
        let target = pointer.strip_suffix("/patch").map(|entry| format!("{entry}/target"));
        let target = target.map_or(&Value::Null, |target| outer.json.at(&target));
        for mut inner in Outline::of(&Source::new(&key.file, text)).unwrap_or_default() {
            for place in inner.places.values_mut() {
                match outer.blocks.get(pointer) {
                    Some(start) => {
                        place.line += start.line - 1;
                        place.column += start.column - 1;
                    }
                    None => place.clone_from(key),
                }
            }
            self.embedded.push(Self::of_patch(&inner, target, key).into());
        }
    }
}

fn line_of(file: &str, line: u32, column: usize) -> Place {
    let mut place = Place::start_of(file);
    (place.line, place.column) = (line, column.try_into().unwrap_or(1));
    place
}
