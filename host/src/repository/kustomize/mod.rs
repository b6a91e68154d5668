//! Builds kustomizations with the real `kustomize`, on a stage.

mod charts;
mod references;
mod staging;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use exportgate_core::Source;
use exportgate_core::repository::{Cause, Outline};
use path_clean::PathClean;
use serde_json::{Value, json};

pub(super) use references::{claim_included, file_in};
use staging::Staging;

use super::gap::{Gap, Result};
use super::job::Job;
use super::json::{self, Json};
use super::object::Object;
use super::program::KUSTOMIZE;
use super::tree::{Tree, shown};
use super::written::Written;

const ORIGIN: &str = "config.kubernetes.io/origin";

/// Builds the kustomization in `folder`, with the fields of `edit` set in it as Flux and Argo CD
/// set theirs. Where the folder has none, `edit` is all there is.
pub(super) fn build(
    job: &mut Job<'_>,
    tree: &Tree,
    folder: &Path,
    edit: &Value,
) -> Result<Vec<Object>> {
    let (mut kustomization, writings) = match file_in(tree, folder) {
        Some(file) => job.settings(tree, &file)?,
        None => (json!({}), Vec::new()),
    };
    apply(&mut kustomization, edit);
    claim_included(job, tree, folder, kustomization.clone());
    run(job, tree, folder, kustomization, Vec::new(), writings)
}

/// Applies the fields of a kustomization to objects that are already rendered.
pub(super) fn transform(
    job: &mut Job<'_>,
    objects: Vec<Object>,
    fields: Value,
) -> Result<Vec<Object>> {
    let nothing = Tree::temporary(tempfile::tempdir()?, BTreeMap::new())?;
    run(job, &nothing, Path::new(""), fields, objects, Vec::new())
}

fn apply(kustomization: &mut Value, edit: &Value) {
    for (key, given) in edit.entries("") {
        let is_replaced = |entry: &&Value| {
            matches!(&**key, "images" | "replicas")
                && given.list("").iter().any(|it| it.at("/name") == entry.at("/name"))
        };
        let own =
            kustomization.at(&format!("/{key}")).list("").iter().filter(|it| !is_replaced(it));
        let value = if given.is_array() {
            own.chain(given.list("")).cloned().collect()
        } else {
            given.clone()
        };
        json::merge(kustomization, &json!({key: value}));
    }
}

fn run(
    job: &mut Job<'_>,
    tree: &Tree,
    folder: &Path,
    mut kustomization: Value,
    given: Vec<Object>,
    writings: Vec<Arc<Written>>,
) -> Result<Vec<Object>> {
    let keeps_origins = kustomization.texts("/buildMetadata").contains(&"originAnnotations");
    if !keeps_origins && kustomization.is_object() {
        apply(&mut kustomization, &json!({"buildMetadata": ["originAnnotations"]}));
    }
    let earlier_gaps = job.record.gaps.len();
    let mut staging = Staging::new(job, tree)?;
    let staged = staging.add(folder, kustomization, given);
    let Staging { stage, resources, mut overlays, left_out, changes, .. } = staging;
    overlays.extend(writings);
    let printed = staged.and_then(|()| {
        stage.run(&KUSTOMIZE, folder, &["."]).map_err(|gap| match left_out.first() {
            // A patch fails if its object is among those that were left out.
            Some(missing)
                if gap.reason.contains("no matches for")
                    || gap.reason.contains("does not exist") =>
            {
                missing.clone()
            }
            _ => Gap {
                reason: gap.reason.replacen(
                    " failed",
                    &format!(" failed in `{}`", shown(folder)),
                    1,
                ),
                ..gap
            },
        })
    });
    let printed = printed.map_err(|gap| {
        if gap.cause == Cause::Failed { gap } else { gap.decided_by(job.content) }
    })?;
    let missing = job.record.gaps.split_off(earlier_gaps).into_iter().chain(left_out);
    job.record.gaps.extend(missing.map(|gap| gap.decided_by(changes)));

    let unknown = Object::new(Value::Null, Written::at(job.place.clone()));
    let printed = Source::new(&job.place.file, &printed);
    let documents = Outline::of(&printed).map_err(|error| Gap { place: None, ..error.into() })?;
    let objects = documents.into_iter().map(|Outline { mut json, .. }| {
        let file = origin(&mut json, keeps_origins).map(|path| folder.join(path).clean());
        let base = match file.and_then(|file| resources.get(&file)) {
            Some(of_file) => best_match(&json, of_file),
            None => best_match(&json, resources.values().flatten()),
        };
        base.unwrap_or(&unknown).changed_to(json, &overlays)
    });
    Ok(objects.collect())
}

/// The file that kustomize has an object from. The annotation that tells it is taken off, unless
/// the kustomization asks for it.
fn origin(object: &mut Value, is_kept: bool) -> Option<PathBuf> {
    let metadata = object.get_mut("metadata")?.as_object_mut()?;
    let annotations = metadata.get_mut("annotations")?.as_object_mut()?;
    let origin =
        if is_kept { annotations.get(ORIGIN).cloned() } else { annotations.shift_remove(ORIGIN) }?;
    if annotations.is_empty() {
        metadata.shift_remove("annotations");
    }
    Some(json::parse(origin.as_str()?, ORIGIN).ok()?.text("/path")?.into())
}

/// The manifest that became `built`, whose name may have got a prefix and a suffix.
fn best_match<'o>(
    built: &Value,
    manifests: impl IntoIterator<Item = &'o Object>,
) -> Option<&'o Object> {
    let [kind, name, namespace] = ["/kind", "/metadata/name", "/metadata/namespace"]
        .map(|it| built.text(it).unwrap_or_default());
    let of_kind = manifests.into_iter().filter(|it| it.kind() == kind);
    let is_part = |it: &Object| name.contains(it.name());
    of_kind.max_by_key(|it| (is_part(it), it.name().len(), it.namespace() == namespace))
}
