//! Copies a kustomization, with all that it includes, to a stage.
//!
//! Each path is checked and then written anew, so kustomize gets none that leaves the repository,
//! and no URL unless `--fetch` is given.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use exportgate_core::repository::Outline;
use serde_json::Value;

use super::charts;
use super::references::{Reference, Role, each_reference, file_in, is_key};
use crate::repository::checkout::without_user;
use crate::repository::gap::{Gap, Result, hash};
use crate::repository::job::{Job, MAX_DEPTH};
use crate::repository::json::{Json, parse};
use crate::repository::object::Object;
use crate::repository::stage::Stage;
use crate::repository::tree::{Tree, shown};
use crate::repository::written::Written;

pub(super) struct Staging<'j, 'c> {
    job: &'j mut Job<'c>,
    tree: &'j Tree,
    pub stage: Stage,
    /// The objects of each resource, by its path on the stage.
    pub resources: BTreeMap<PathBuf, Vec<Object>>,
    /// The kustomizations and the patches, the innermost first.
    pub overlays: Vec<Arc<Written>>,
    /// What is built without.
    pub left_out: Vec<Gap>,
    /// A hash of all that changes objects, and so also those that were left out.
    pub changes: u64,
    folders: BTreeSet<PathBuf>,
    own_files: usize,
}

impl<'j, 'c> Staging<'j, 'c> {
    pub(super) fn new(job: &'j mut Job<'c>, tree: &'j Tree) -> Result<Self> {
        let (resources, overlays, left_out, changes, folders, own_files) = Default::default();
        let stage = Stage::new()?;
        Ok(Self { job, tree, stage, resources, overlays, left_out, changes, folders, own_files })
    }

    /// Stages `kustomization` in `folder`, with `given` among its resources.
    pub(super) fn add(
        &mut self,
        folder: &Path,
        mut kustomization: Value,
        mut given: Vec<Object>,
    ) -> Result<()> {
        self.folders.insert(folder.to_owned());
        given.extend(charts::render(self.job, self.tree, folder, &kustomization)?);
        self.rewrite(folder, &mut kustomization)?;
        let Value::Object(fields) = &mut kustomization else {
            return Err(Gap::failed(format!(
                "the kustomization in `{}` is empty, or no map",
                shown(folder)
            )));
        };
        fields.retain(|key, _| {
            !["helmCharts", "helmGlobals", "validators"].iter().any(|it| is_key(key, it))
        });
        for entries in fields.values_mut().filter_map(Value::as_array_mut) {
            entries.retain(|entry| entry != "");
        }
        let changing = fields
            .iter()
            .filter(|(key, _)| !["resources", "images", "replicas"].contains(&key.as_str()));
        self.changes = hash((self.changes, changing.collect::<Vec<_>>()));
        if !given.is_empty() {
            let texts: Vec<_> = given.iter().map(|object| object.json.to_string()).collect();
            let name = self.own_name(Path::new("objects.yaml"));
            self.stage.write(folder.join(&name), texts.join("\n---\n"))?;
            self.resources.insert(folder.join(&name), given);
            let listed = fields.get("resources").map_or(&[][..], |it| it.list(""));
            let all = [listed, &[shown(&name).into()]].concat();
            fields.insert("resources".into(), all.into());
        }
        self.stage.write(folder.join("kustomization.yaml"), kustomization.to_string())
    }

    fn rewrite(&mut self, folder: &Path, settings: &mut Value) -> Result<()> {
        each_reference(settings, &mut |reference| {
            *reference.entry = self.entry(folder, &reference)?;
            Ok(())
        })
    }

    /// Stages what an entry names, and gives the entry for the stage: an empty one to drop it.
    fn entry(&mut self, folder: &Path, reference: &Reference<'_>) -> Result<String> {
        let ((key, named), role) = (reference.split(), reference.role);
        if matches!(role, Role::Generator | Role::Transformer) && reference.is_inline() {
            return self.plugins(folder, role, vec![parse(named, "an inline plugin")?]);
        } else if named.is_empty() {
            return Ok(String::new());
        } else if role == Role::Patch && reference.is_inline() {
            return self.own_file(folder, named);
        } else if is_remote(named) {
            return self.remote(reference);
        }
        let path = self.tree.resolve(folder, named)?;
        if self.tree.on_disk(&path).is_dir() {
            return self.folder(folder, &path, role);
        }
        // kustomize is told to read no file outside the folder, though Flux lets it.
        let name = path
            .strip_prefix(folder)
            .map_or_else(|_| self.own_name(Path::new(named)), Path::to_owned);
        let staged = folder.join(&name);
        if role == Role::Data {
            self.stage.write(staged, self.job.bytes(self.tree, &path)?)?;
            return Ok(format!("{key}./{}", shown(&name)));
        }
        let source = self.job.text(self.tree, &path)?;
        match role {
            Role::Resource => drop(self.resources.insert(staged.clone(), self.job.parse(&source)?)),
            Role::Generator | Role::Transformer => {
                let documents = self.job.parse(&source)?;
                return self.plugins(
                    folder,
                    role,
                    documents.into_iter().map(|it| it.json).collect(),
                );
            }
            Role::Patch | Role::Data => {
                self.changes = hash((self.changes, &source.text));
                let written = |it: &Outline| {
                    Arc::new(Written::of_patch(it, &reference.target, &self.job.place))
                };
                self.overlays.extend(Outline::of(&source)?.iter().map(written));
            }
        }
        self.stage.write(staged, &*source.text)?;
        Ok(format!("./{}", shown(&name)))
    }

    fn folder(&mut self, from: &Path, folder: &Path, role: Role) -> Result<String> {
        let file = file_in(self.tree, folder);
        let file =
            file.ok_or_else(|| Gap::failed(format!("`{}` has no kustomization", shown(folder))))?;
        if role != Role::Resource {
            // Its objects are settings, which may name files in turn.
            self.job.depth += 1;
            if self.job.depth > MAX_DEPTH {
                return Err(Gap::failed(format!("`{}` includes itself", shown(folder))));
            }
            let settings = super::build(self.job, self.tree, folder, &Value::Null)?;
            self.job.depth -= 1;
            return self.plugins(from, role, settings.into_iter().map(|it| it.json).collect());
        }
        if !self.folders.contains(folder) {
            let (kustomization, writings) = self.job.settings(self.tree, &file)?;
            self.add(folder, kustomization, Vec::new())?;
            self.overlays.extend(writings);
        }
        let top = Path::new("/");
        let way = pathdiff::diff_paths(top.join(folder), top.join(from)).unwrap_or_default();
        Ok(format!("./{}", shown(&way)))
    }

    /// Stages the settings of kustomize's own generators and transformers. Objects can be built
    /// without another generator, but would be wrong without another transformer.
    fn plugins(&mut self, folder: &Path, role: Role, all: Vec<Value>) -> Result<String> {
        let mut texts = Vec::new();
        for mut settings in all {
            self.changes = hash((self.changes, &settings));
            let kind = settings.text("/kind").unwrap_or_default();
            if settings.at("/apiVersion") == "builtin" && !kind.starts_with("HelmChart") {
                self.rewrite(folder, &mut settings)?;
                texts.push(settings.to_string());
                continue;
            }
            let gap = Gap::unsupported(format!("`{}` uses the plugin `{kind}`", shown(folder)));
            if role == Role::Transformer {
                return Err(gap);
            }
            self.left_out.push(gap.decided_by(settings));
        }
        if texts.is_empty() {
            Ok(String::new())
        } else {
            self.own_file(folder, &texts.join("\n---\n"))
        }
    }

    fn remote(&mut self, reference: &Reference<'_>) -> Result<String> {
        let url = reference.split().1;
        if url.to_lowercase().contains("file://") {
            return Err(Gap::failed(format!("`{url}` leads outside the repository")));
        } else if self.job.context.fetcher.is_some() {
            return Ok(reference.entry.clone());
        }
        let gap = Gap::elsewhere(format!("`{}` is not in this repository", without_user(url)))
            .decided_by(url);
        if reference.role != Role::Resource {
            return Err(gap);
        }
        self.left_out.push(gap);
        Ok(String::new())
    }

    fn own_file(&mut self, folder: &Path, text: &str) -> Result<String> {
        let name = self.own_name(Path::new("settings.yaml"));
        self.stage.write(folder.join(&name), text)?;
        Ok(shown(&name))
    }

    /// A generator takes a file's name for its key, so that is kept.
    fn own_name(&mut self, like: &Path) -> PathBuf {
        self.own_files += 1;
        Path::new(&format!(".exportgate-{}", self.own_files))
            .join(like.file_name().unwrap_or_default())
    }
}

/// What kustomize would fetch.
fn is_remote(entry: &str) -> bool {
    let entry = entry.to_lowercase();
    let host = entry.split('/').next().unwrap_or_default();
    entry.contains("://")
        || host.contains('@') && host.contains(':')
        || host.starts_with("git::")
        || host.starts_with("github.com")
}
