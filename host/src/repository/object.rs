//! A rendered object, and the way back from each of its values to a line of the repository.

use std::sync::Arc;

use exportgate_core::kinds::KindInfo;
use exportgate_core::repository::Deployer;
use exportgate_core::{Place, Source};
use serde_json::{Value, json};

use super::gap::hash;
use super::json::{Json, merge};
use super::written::{Field, FieldPath, Written};

#[derive(Clone, Debug)]
pub(super) struct Object {
    pub json: Value,
    /// The manifest or the template that it comes from.
    base: Arc<Written>,
    /// The patches and values that may have changed it, in the order in which they apply.
    overlays: Vec<Arc<Written>>,
}

impl Json for Object {
    fn at(&self, pointer: &str) -> &Value {
        self.json.at(pointer)
    }
}

impl Object {
    pub(super) fn new(json: Value, base: impl Into<Arc<Written>>) -> Self {
        Self { json, base: base.into(), overlays: Vec::new() }
    }

    pub(super) fn with_overlays(self, overlays: &[Arc<Written>]) -> Self {
        Self { overlays: overlays.to_vec(), ..self }
    }

    /// What a program has made of this object, with the help of `overlays`.
    pub(super) fn changed_to(&self, json: Value, overlays: &[Arc<Written>]) -> Self {
        let names = [Some(self.name()), json.text("/metadata/name")];
        let is_for_it =
            |it: &&Arc<Written>| it.target.is_none() || names.contains(&it.target.as_deref());
        let overlays =
            self.overlays.iter().chain(overlays.iter().filter(is_for_it)).cloned().collect();
        Self { json, base: self.base.clone(), overlays }
    }

    /// Another object, which a controller makes from this one.
    pub(super) fn makes(&self, json: Value) -> Self {
        Self { json, base: self.base.clone(), overlays: self.writings() }
    }

    /// Notes that the settings of `deployer` may have changed it.
    pub(super) fn deployed_by(&mut self, deployer: &Self) {
        let is_for_it = |it: &Arc<Written>| {
            it.target
                .as_deref()
                .is_none_or(|name| name == deployer.name() || self.name().contains(name))
        };
        let writings: Vec<_> = deployer.writings().into_iter().filter(is_for_it).collect();
        self.overlays.extend(writings);
    }

    /// All that was written about it, as overlays for what it deploys.
    pub(super) fn writings(&self) -> Vec<Arc<Written>> {
        let all = [&self.base].into_iter().chain(&self.overlays);
        all.flat_map(|written| [written].into_iter().chain(&written.embedded)).cloned().collect()
    }

    pub(super) fn kind(&self) -> &str {
        self.text("/kind").unwrap_or_default()
    }

    pub(super) fn group(&self) -> &str {
        self.text("/apiVersion").and_then(|it| it.split_once('/')).map_or("", |(group, _)| group)
    }

    pub(super) fn name(&self) -> &str {
        self.text("/metadata/name").unwrap_or_default()
    }

    /// Empty if it has none.
    pub(super) fn namespace(&self) -> &str {
        self.text("/metadata/namespace").unwrap_or_default()
    }

    /// `NAMESPACE/NAME`, or the name alone.
    pub(super) fn path(&self) -> String {
        format!("{}/{}", self.namespace(), self.name()).trim_start_matches('/').to_owned()
    }

    pub(super) fn deployer(&self) -> Option<Deployer> {
        Deployer::of(self.group(), self.kind(), self.text("/metadata/uid").is_some())
    }

    pub(super) fn is_manifest(&self) -> bool {
        self.text("/apiVersion").and(self.text("/kind")).is_some()
    }

    pub(super) fn is_service(&self) -> bool {
        (self.group(), self.kind()) == ("", "Service")
    }

    /// Whether it is a policy, a guardrail or the ExportMesh.
    pub(super) fn is_rule(&self) -> bool {
        self.group() == "exportgate.io" && self.kind() != "ExportTest"
    }

    /// Its `spec` without the fields that only say when it is applied.
    pub(super) fn lasting_spec(&self) -> Vec<(&String, &Value)> {
        let timing = ["interval", "retryInterval", "timeout", "dependsOn", "wait", "healthChecks"];
        self.entries("/spec")
            .into_iter()
            .filter(|(key, _)| !timing.contains(&key.as_str()))
            .collect()
    }

    fn kind_info(&self) -> Option<&'static KindInfo> {
        KindInfo::all().find(|it| it.name == self.kind() && it.groups.contains(&self.group()))
    }

    /// Whether exportgate reads it.
    pub(super) fn is_read(&self) -> bool {
        match self.kind() {
            "ConfigMap" => !self.at("/data/mesh").is_null(),
            _ => self.kind_info().is_some() || self.group().contains("exportgate"),
        }
    }

    /// Gives it a namespace unless it has one. The API server drops that of a cluster-scoped kind.
    pub(super) fn default_namespace(&mut self, namespace: &str) {
        let is_namespaced = self.kind_info().map_or_else(
            || !self.kind().starts_with("Cluster") && self.kind() != "CustomResourceDefinition",
            |kind| kind.is_namespaced,
        );
        if is_namespaced && self.namespace().is_empty() && !namespace.is_empty() {
            self.add_metadata("namespace", &namespace.into());
        }
    }

    /// Sets a field of its `metadata`, or adds to the labels or the annotations.
    pub(super) fn add_metadata(&mut self, field: &str, value: &Value) {
        if !value.is_null() {
            merge(&mut self.json, &json!({"metadata": {field: value}}));
        }
    }

    /// Where it is written.
    pub(super) fn place(&self) -> Place {
        self.base.place.clone()
    }

    /// Where the value at `path` is written: in the base if that has this very value, else in the
    /// overlay that has it, else wherever the base has the key.
    fn place_of(&self, path: &FieldPath, value: &Value) -> Option<&Place> {
        let (key, value) = (path.keys.last()?, Some(hash(value)));
        let own =
            self.base.fields(key).iter().filter(|field| field.path.keys.ends_with(&path.keys));
        let own = own.rev().max_by_key(|it| (it.value == value, it.path.pointer == path.pointer));
        if path.pointer == "/metadata/name" || own.is_some_and(|field| field.value == value) {
            return own.map(|field| &field.place);
        }
        let taken = own.map(|field| &field.takes).filter(|keys| !keys.is_empty());
        let wanted = taken.unwrap_or(&path.keys);
        let keys_in_common = |field: &&Field| {
            let pairs = field.path.keys.iter().rev().zip(wanted.iter().rev());
            pairs.take_while(|(one, other)| one == other).count()
        };
        let given = self.overlays.iter().flat_map(|it| it.fields(wanted.last().unwrap_or(key)));
        let given = given.filter(|field| field.value == value).max_by_key(keys_in_common);
        given.or(own).map(|field| &field.place)
    }

    /// For each line that `{:#}` prints of `value`, where it comes from.
    fn trace(&self, path: &FieldPath, value: &Value, outer: &Place, lines: &mut Vec<Place>) {
        let place = self.place_of(path, value).unwrap_or(outer);
        lines.push(place.clone());
        let within = path.within(value);
        for (path, value) in &within {
            self.trace(path, value, place, lines);
        }
        lines.extend((!within.is_empty()).then(|| place.clone()));
    }
}

/// The objects as one source, whose findings stand where each value is written.
pub(super) fn to_source(name: &str, objects: &[Arc<Object>]) -> Source {
    let (mut texts, mut lines) = (Vec::new(), Vec::new());
    for object in objects {
        if object.is_read() {
            texts.push(format!("{:#}", object.json));
            object.trace(&FieldPath::default(), &object.json, &object.place(), &mut lines);
        } else {
            texts.push(object.json.to_string());
            lines.push(object.place());
        }
    }
    Source::new(name, &texts.join("\n")).with_origins(lines)
}
