//! An ApplicationSet's generators: each gives sets of parameters.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use serde_json::{Map, Value, json};

use super::application::open;
use super::template::{Syntax, flattened};
use super::{UNKNOWN_SERVER, registered};
use crate::repository::gap::{Gap, Result};
use crate::repository::job::Job;
use crate::repository::json::{Json, merge, nested, parse};
use crate::repository::known::Known;
use crate::repository::tree::shown;

/// A matrix of matrices can ask for more Applications than there is memory.
const MAX_PARAMETERS: usize = 10_000;

pub(super) struct Generators<'j, 'c> {
    pub job: &'j mut Job<'c>,
    pub known: &'j Known,
    pub syntax: Syntax,
}

/// A generator's type and its settings.
pub(super) fn parts(generator: &Value) -> (&str, &Value) {
    let own = generator.entries("").into_iter().find(|(key, _)| *key != "selector");
    own.map_or(("", &Value::Null), |(kind, settings)| (kind, settings))
}

impl Generators<'_, '_> {
    /// `outer` are the parameters of a matrix's first generator, which its second may use.
    pub(super) fn run(&mut self, generator: &Value, outer: &Value) -> Result<Vec<Value>> {
        let (kind, settings) = parts(generator);
        let mut all = match kind {
            "list" => {
                let more =
                    parse(settings.text("/elementsYaml").unwrap_or_default(), "`elementsYaml`")?;
                [settings.list("/elements"), more.list("")].concat()
            }
            "clusters" => self.clusters(settings)?,
            "git" => self.git(settings)?,
            "matrix" => self.matrix(settings.list("/generators"))?,
            "merge" => self.merged(settings)?,
            _ => {
                return Err(Gap::unsupported(format!(
                    "its generator `{kind}` asks another system"
                ))
                .decided_by(generator));
            }
        };
        if let Some(values) = settings.get("values") {
            let seen: Vec<_> = all.iter().map(|own| combined(outer, own)).collect();
            let filled = self.syntax.fill(values, &seen)?;
            all.iter_mut()
                .zip(filled)
                .for_each(|(own, values)| merge(own, &json!({"values": values})));
        }
        let selector = selector(generator.at("/selector"))?;
        all.retain(|parameters| selector.matches(&flattened(parameters)));
        Ok(all)
    }

    /// Those of the ExportMesh, and those whose Secret is here. Argo CD goes by the Secret's labels.
    fn clusters(&self, settings: &Value) -> Result<Vec<Value>> {
        let declared = self.job.context.declared_clusters().iter().map(|(name, labels)| {
            let labels = combined(&json!({"argocd.argoproj.io/secret-type": "cluster"}), labels);
            (name.clone(), (format!("{UNKNOWN_SERVER}{name}"), json!({"labels": labels})))
        });
        let secrets = registered(self.known)
            .map(|it| (it.name, (it.server, it.secret.at("/metadata").clone())));
        let all: BTreeMap<_, _> = declared.chain(secrets).collect();
        if all.is_empty() {
            let reason = "its cluster generator needs an ExportMesh that declares the clusters, with their labels";
            return Err(Gap::unsupported(reason).decided_by(settings));
        }
        let selector = selector(settings.at("/selector"))?;
        let clusters = all.into_iter().map(|(name, (server, metadata))| {
            json!({
                "nameNormalized": normalized(&name), "name": name, "server": server, "project": "",
                "metadata": combined(&json!({"annotations": {}}), &metadata),
            })
        });
        let clusters: Vec<_> =
            clusters.filter(|it| selector.matches(&flattened(it.at("/metadata/labels")))).collect();
        Ok(if settings.is_true("/flatList") {
            vec![json!({"clusters": clusters})]
        } else {
            clusters
        })
    }

    fn git(&mut self, settings: &Value) -> Result<Vec<Value>> {
        let wants_files = settings.list("/directories").is_empty();
        let rules = settings.list(if wants_files { "/files" } else { "/directories" });
        // To Argo CD, a `*` in the pattern of a file matches a `/` too.
        let glob = |rule: &Value| -> Result<GlobMatcher> {
            let glob = GlobBuilder::new(rule.text("/path").unwrap_or_default())
                .literal_separator(!wants_files)
                .build();
            Ok(glob.map_err(|error| Gap::failed(error.to_string()))?.compile_matcher())
        };
        let excluded = rules
            .iter()
            .filter(|it| it.is_true("/exclude"))
            .map(glob)
            .collect::<Result<Vec<_>>>()?;
        let (mut all, mut seen) = (Vec::new(), BTreeSet::new());
        for rule in rules.iter().filter(|it| !it.is_true("/exclude")) {
            let steps = Path::new(rule.text("/path").unwrap_or_default()).iter();
            let fixed: PathBuf =
                steps.take_while(|it| !it.to_string_lossy().contains(['*', '?', '['])).collect();
            let ((tree, start), wanted) =
                (open(self.job, settings, &fixed.to_string_lossy())?, glob(rule)?);
            let files = tree.files(&start)?;
            let is_shown = |folder: &&Path| {
                !folder.as_os_str().is_empty()
                    && !folder.iter().any(|it| it.to_string_lossy().starts_with('.'))
            };
            let paths: BTreeSet<&Path> = if wants_files {
                files.iter().map(PathBuf::as_path).collect()
            } else {
                files.iter().flat_map(|file| file.ancestors().skip(1)).filter(is_shown).collect()
            };
            for path in paths
                .into_iter()
                .filter(|it| wanted.is_match(it) && !excluded.iter().any(|glob| glob.is_match(it)))
            {
                if !seen.insert(path.to_owned()) {
                    continue;
                }
                let content =
                    if wants_files { self.job.settings(&tree, path)?.0 } else { Value::Null };
                let contents = if content.is_array() {
                    content.list("")
                } else {
                    std::slice::from_ref(&content)
                };
                let own = nested(
                    settings.text("/pathParamPrefix").into_iter(),
                    self.path_parameters(path, wants_files),
                );
                all.extend(contents.iter().map(|content| combined(content, &own)));
            }
        }
        Ok(all)
    }

    fn path_parameters(&self, path: &Path, is_file: bool) -> Value {
        let name =
            |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let folder = if is_file { path.parent().unwrap_or(path) } else { path };
        let names = [Some(("basename", name(folder))), is_file.then(|| ("filename", name(path)))];
        let names = names.into_iter().flatten().flat_map(|(key, it)| {
            [(format!("{key}Normalized"), normalized(&it)), (key.to_owned(), it)]
        });
        let (whole, mut parameters) = (shown(folder), Map::new());
        let segments = whole.split('/');
        if self.syntax == Syntax::Go {
            parameters.extend(names.map(|(key, it)| (key, it.into())));
            parameters
                .extend([("segments".into(), segments.collect()), ("path".into(), json!(whole))]);
            return json!({"path": parameters});
        }
        parameters.extend(names.map(|(key, it)| (format!("path.{key}"), it.into())));
        parameters
            .extend(segments.enumerate().map(|(index, it)| (format!("path[{index}]"), it.into())));
        parameters.insert("path".into(), whole.into());
        parameters.into()
    }

    fn matrix(&mut self, generators: &[Value]) -> Result<Vec<Value>> {
        let [first, second] = generators else {
            return Err(Gap::failed("a matrix takes two generators"));
        };
        let outer = self.run(first, &Value::Null)?;
        // Its `values` are filled in later, when its own parameters are known too.
        let (kind, settings) = parts(second);
        let mut early = second.clone();
        let values =
            early.get_mut(kind).and_then(Value::as_object_mut).and_then(|it| it.remove("values"));
        let mut all = Vec::new();
        for (mut second, outer) in self.syntax.fill(&early, &outer)?.into_iter().zip(&outer) {
            values
                .iter()
                .filter(|_| settings.is_object())
                .for_each(|it| merge(&mut second, &json!({kind: {"values": it}})));
            all.extend(self.run(&second, outer)?.iter().map(|inner| combined(inner, outer)));
            if all.len() > MAX_PARAMETERS {
                return Err(Gap::failed(format!(
                    "its matrix gives more than {MAX_PARAMETERS} Applications"
                )));
            }
        }
        Ok(all)
    }

    /// The first generator's parameters, with those of the others that have the same `mergeKeys`.
    fn merged(&mut self, settings: &Value) -> Result<Vec<Value>> {
        let keys = |parameters: &Value| {
            let mut flat = flattened(parameters);
            settings.texts("/mergeKeys").into_iter().map(|key| flat.remove(key)).collect::<Vec<_>>()
        };
        let Some((first, others)) = settings.list("/generators").split_first() else {
            return Ok(Vec::new());
        };
        let mut all = self.run(first, &Value::Null)?;
        for other in others {
            for above in self.run(other, &Value::Null)? {
                all.iter_mut()
                    .filter(|it| keys(it) == keys(&above))
                    .for_each(|below| merge(below, &above));
            }
        }
        Ok(all)
    }
}

fn combined(below: &Value, above: &Value) -> Value {
    let mut both = json!({});
    [below, above].into_iter().filter(|it| it.is_object()).for_each(|it| merge(&mut both, it));
    both
}

fn selector(written: &Value) -> Result<Selector> {
    let invalid =
        |cause: &dyn std::fmt::Display| Gap::failed(format!("its selector is invalid: {cause}"));
    let selector: Option<LabelSelector> =
        serde_json::from_value(written.clone()).map_err(|it| invalid(&it))?;
    selector.unwrap_or_default().try_into().map_err(|it| invalid(&it))
}

fn normalized(name: &str) -> String {
    let name =
        name.to_lowercase().replace(|it: char| !it.is_ascii_alphanumeric() && it != '.', "-");
    name.trim_matches(['-', '.']).to_owned()
}
