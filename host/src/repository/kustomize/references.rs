//! The files and folders that a kustomization names.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use exportgate_core::layout::KUSTOMIZATIONS;
use serde_json::Value;

use crate::repository::gap::Result;
use crate::repository::job::Job;
use crate::repository::json::Json;
use crate::repository::tree::Tree;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// Manifests, or a folder with a kustomization.
    Resource,
    /// The settings of a generator or a transformer, which may be a plugin's.
    Generator,
    Transformer,
    Patch,
    /// Any other file. A generator's may be written `KEY=PATH`.
    Data,
}

/// The fields that name a file, in a kustomization and in the settings of kustomize's own
/// generators and transformers. A list stands for its entries.
const FIELDS: [(&[&str], Role); 23] = [
    (&["resources"], Role::Resource),
    (&["bases"], Role::Resource),
    (&["components"], Role::Resource),
    (&["generators"], Role::Generator),
    (&["transformers"], Role::Transformer),
    (&["patchesStrategicMerge"], Role::Patch),
    (&["patchesJson6902", "path"], Role::Patch),
    (&["patches", "path"], Role::Patch),
    (&["path"], Role::Patch),
    (&["paths"], Role::Patch),
    (&["crds"], Role::Data),
    (&["configurations"], Role::Data),
    (&["openapi", "path"], Role::Data),
    (&["replacements", "path"], Role::Data),
    (&["configMapGenerator", "files"], Role::Data),
    (&["configMapGenerator", "envs"], Role::Data),
    (&["configMapGenerator", "env"], Role::Data),
    (&["secretGenerator", "files"], Role::Data),
    (&["secretGenerator", "envs"], Role::Data),
    (&["secretGenerator", "env"], Role::Data),
    (&["files"], Role::Data),
    (&["envs"], Role::Data),
    (&["targetFilePath"], Role::Data),
];

/// One entry that names a file.
pub(super) struct Reference<'k> {
    pub role: Role,
    /// A patch's `target`.
    pub target: Value,
    pub entry: &'k mut String,
}

impl Reference<'_> {
    /// `KEY=`, if it has that, and the path.
    pub(super) fn split(&self) -> (&str, &str) {
        let end = self.entry.find('=').filter(|_| self.role == Role::Data).map_or(0, |at| at + 1);
        self.entry.split_at(end)
    }

    pub(super) fn is_inline(&self) -> bool {
        self.role != Role::Resource && (self.entry.contains('\n') || self.entry.starts_with('{'))
    }
}

/// kustomize takes a key in any letter case.
pub(super) fn is_key(written: &str, key: &str) -> bool {
    written.to_uppercase().to_lowercase() == key.to_lowercase()
}

pub(super) fn each_reference(
    settings: &mut Value,
    visit: &mut impl FnMut(Reference<'_>) -> Result<()>,
) -> Result<()> {
    FIELDS.iter().try_for_each(|(keys, role)| descend(settings, keys, *role, &Value::Null, visit))
}

fn descend(
    value: &mut Value,
    keys: &[&str],
    role: Role,
    target: &Value,
    visit: &mut impl FnMut(Reference<'_>) -> Result<()>,
) -> Result<()> {
    match (value, keys.split_first()) {
        (Value::String(entry), None) => visit(Reference { role, target: target.clone(), entry }),
        // An older `patches` lists paths.
        (Value::String(entry), Some((&"path", _))) if role == Role::Patch => {
            visit(Reference { role, target: Value::Null, entry })
        }
        (Value::Array(all), _) => {
            all.iter_mut().try_for_each(|it| descend(it, keys, role, target, visit))
        }
        (Value::Object(entries), Some((key, rest))) => {
            let target = entries.get("target").cloned().unwrap_or_default();
            let mut named = entries.iter_mut().filter(|(written, _)| is_key(written, key));
            named.try_for_each(|(_, it)| descend(it, rest, role, &target, visit))
        }
        _ => Ok(()),
    }
}

/// The kustomization of `folder`, if it has one.
pub(in crate::repository) fn file_in(tree: &Tree, folder: &Path) -> Option<PathBuf> {
    KUSTOMIZATIONS.iter().map(|name| folder.join(name)).find(|file| tree.on_disk(file).is_file())
}

/// Where a kustomization's `helmCharts` has a chart that is not pulled from a repository.
pub(super) fn chart_folder(kustomization: &Value, chart: &Value) -> String {
    let home = kustomization.text("/helmGlobals/chartHome").unwrap_or("charts");
    format!("{home}/{}", chart.text("/name").unwrap_or_default())
}

/// Claims for `job` all that a kustomization in `folder` includes, however deep, and whether or not
/// it builds. So a base or a patch is never taken for objects of their own.
pub(in crate::repository) fn claim_included(
    job: &mut Job<'_>,
    tree: &Tree,
    folder: &Path,
    settings: Value,
) {
    let mut seen = BTreeSet::from([folder.to_owned()]);
    let mut waiting = vec![(folder.to_owned(), settings)];
    while let Some((folder, mut settings)) = waiting.pop() {
        let mut named = Vec::new();
        for chart in settings.list("/helmCharts") {
            named.push((Role::Data, format!("{}/Chart.yaml", chart_folder(&settings, chart))));
            let values =
                chart.text("/valuesFile").into_iter().chain(chart.texts("/additionalValuesFiles"));
            named.extend(values.map(|file| (Role::Data, file.to_owned())));
        }
        let mut note = |it: Reference<'_>| {
            named.push((it.role, it.split().1.to_owned()));
            Ok(())
        };
        each_reference(&mut settings, &mut note).unwrap_or_default();
        for (role, path) in
            named.iter().filter_map(|(role, it)| Some((*role, tree.resolve(&folder, it).ok()?)))
        {
            job.claim(tree, &path);
            if let Some(file) = file_in(tree, &path).filter(|_| seen.insert(path.clone())) {
                waiting.push((path, job.settings(tree, &file).unwrap_or_default().0));
            } else if matches!(role, Role::Generator | Role::Transformer)
                && seen.insert(path.clone())
            {
                let documents = job.documents(tree, &path).unwrap_or_default();
                waiting.extend(documents.into_iter().map(|it| (folder.clone(), it.json)));
            }
        }
    }
}
