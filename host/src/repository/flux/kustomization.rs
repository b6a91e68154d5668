//! A Flux Kustomization.

use std::path::Path;

use ignore::gitignore::GitignoreBuilder;
use serde_json::{Map, Value};

use super::source::SourceRef;
use super::variables::Variables;
use crate::repository::gap::{Gap, Result};
use crate::repository::job::Job;
use crate::repository::json::{Json, without_blanks};
use crate::repository::known::Neighbours;
use crate::repository::kustomize;
use crate::repository::object::Object;
use crate::repository::tree::{Tree, has_extension, shown};

/// The fields that Flux writes into the kustomization, and their names there.
const FIELDS: [(&str, &str); 6] = [
    ("targetNamespace", "namespace"),
    ("namePrefix", "namePrefix"),
    ("nameSuffix", "nameSuffix"),
    ("patches", "patches"),
    ("components", "components"),
    ("images", "images"),
];

/// Whether its source and its variables have been deployed.
pub(in crate::repository) fn is_ready(deployer: &Object, around: Neighbours<'_>) -> bool {
    let holders = 0..deployer.list("/spec/postBuild/substituteFrom").len();
    let is_there = |index| {
        around.referred_to(deployer, &format!("/spec/postBuild/substituteFrom/{index}")).is_some()
    };
    SourceRef::new(deployer.at("/spec/sourceRef"), deployer).is_known(around)
        && holders.into_iter().all(is_there)
}

pub(in crate::repository) fn render(
    job: &mut Job<'_>,
    deployer: &Object,
    around: Neighbours<'_>,
) -> Result<Vec<Object>> {
    let source = SourceRef::new(deployer.at("/spec/sourceRef"), deployer);
    let (tree, folder) = source.open(job, around, deployer.text("/spec/path").unwrap_or("."))?;
    if job.is_excluded(&tree, &folder) {
        return Ok(Vec::new());
    } else if !tree.on_disk(&folder).is_dir() {
        return Err(Gap::failed(format!("its source has no folder `{}`", shown(&folder))));
    }
    job.renders("the folder", &folder);
    let fields = FIELDS
        .iter()
        .map(|(own, name)| ((*name).to_owned(), deployer.at(&format!("/spec/{own}")).clone()));
    let mut edit: Map<_, _> = fields.collect();
    if let Some(Value::Array(components)) =
        edit.get_mut("components").filter(|_| deployer.is_true("/spec/ignoreMissingComponents"))
    {
        let exists = |path| tree.resolve(&folder, path).is_ok_and(|it| tree.on_disk(&it).exists());
        components.retain(|component| component.as_str().is_none_or(|it| exists(it.to_owned())));
    }
    if kustomize::file_in(&tree, &folder).is_none() {
        let ignored =
            source.object(around).and_then(|it| it.text("/spec/ignore")).unwrap_or_default();
        edit.insert("resources".into(), resources(job, &tree, &folder, ignored)?.into());
    }
    let mut objects = kustomize::build(job, &tree, &folder, &without_blanks(edit.into()))?;
    let mut variables = Variables::of(deployer, around);
    for object in &mut objects {
        variables.substitute(object)?;
        super::mark(object, deployer);
    }
    job.record.is_guessed = variables.has_guessed();
    job.record.gaps.extend(variables.into_gap());
    Ok(objects)
}

/// For a folder without a kustomization, Flux lists every manifest below it, and the folders that
/// have one.
fn resources(job: &mut Job<'_>, tree: &Tree, folder: &Path, ignored: &str) -> Result<Vec<String>> {
    let mut rules = GitignoreBuilder::new("");
    let rules = ignored
        .lines()
        .try_fold(&mut rules, |rules, line| rules.add_line(None, line))
        .and_then(|it| it.build());
    let rules =
        rules.map_err(|error| Gap::failed(format!("its source's `ignore` is invalid: {error}")))?;
    let mut listed = Vec::new();
    for file in tree.files_for_flux(folder)? {
        if rules.matched_path_or_any_parents(&file, false).is_ignore()
            || job.is_excluded(tree, &file)
        {
            continue;
        }
        let below = file.ancestors().skip(1).take_while(|it| *it != folder);
        let path = match below.filter(|it| kustomize::file_in(tree, it).is_some()).last() {
            Some(built) => built,
            None if has_extension(&file, &["yaml", "yml"])
                && job.text(tree, &file)?.text.contains("apiVersion") =>
            {
                &file
            }
            None => continue,
        };
        listed.push(format!("./{}", shown(path.strip_prefix(folder).unwrap_or(path))));
    }
    listed.dedup();
    Ok(listed)
}
