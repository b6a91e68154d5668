//! What a folder holds, before anything is rendered: kustomizations, charts and loose files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use exportgate_core::layout::{FileRole, cluster_folder};
use exportgate_core::{Input, Options, Place, Source};
use rayon::prelude::*;
use serde_json::Value;

use super::follow::Part;
use super::gap::{Gap, Result};
use super::helm::{Chart, Release};
use super::job::{Context, Job};
use super::json::Json;
use super::kustomize;
use super::object::Object;
use super::tree::{has_extension, shown};
use super::{Found, has_deployers};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    Kustomization,
    Chart,
    File,
    /// A component, or a file below a kustomization. It means nothing until one includes it.
    Fragment,
    /// The input of another program, which this names.
    Foreign(&'static str),
}

/// Something that can be applied to a cluster, and that no kustomization or chart includes.
#[derive(Debug)]
pub(super) struct Unit<'f> {
    pub shape: Shape,
    /// The file itself, the kustomization or the `Chart.yaml`.
    pub found: &'f Found,
    /// The same on disk.
    pub file: PathBuf,
    /// All that it includes, on disk.
    includes: BTreeSet<PathBuf>,
    /// Whether it may have a Flux Kustomization or an Argo CD Application.
    pub may_be_gitops: bool,
}

pub(super) fn survey<'f>(context: &Context<'_>, found: &'f [Found]) -> Vec<Unit<'f>> {
    let folders_with = |is_it: fn(&Found) -> bool| -> BTreeSet<_> {
        found.iter().filter(|it| is_it(it)).map(Found::folder).collect()
    };
    let (kustomized, charts) = (folders_with(is_kustomization), folders_with(is_chart));
    let shape_of = |file: &Found| {
        let mut above = file.folder().ancestors();
        let is_below_chart = above.skip(1).any(|it| charts.contains(it));
        let name = file.within.file_name().unwrap_or_default().to_string_lossy();
        Some(match () {
            () if is_kustomization(file) && file.text().contains("kind: Component") => {
                Shape::Fragment
            }
            () if is_kustomization(file) && !file.within.iter().any(|it| it == "templates") => {
                Shape::Kustomization
            }
            () if is_chart(file) && !is_below_chart && !kustomized.contains(file.folder()) => {
                Shape::Chart
            }
            () if is_below_chart || charts.contains(file.folder()) => return None,
            () if has_extension(&file.within, &["jsonnet"]) => Shape::Foreign("Jsonnet"),
            () if name.starts_with("helmfile.") => Shape::Foreign("Helmfile"),
            () if above.any(|it| kustomized.contains(it))
                && !is_of_own_cluster(file, &kustomized) =>
            {
                Shape::Fragment
            }
            () => Shape::File,
        })
    };
    let unit = |found: &'f Found| {
        let file = context.checkout.folder.join(&found.within);
        let file = file.canonicalize().unwrap_or(file);
        let mut unit = Unit {
            shape: shape_of(found)?,
            found,
            file,
            includes: BTreeSet::new(),
            may_be_gitops: false,
        };
        unit.includes = unit.find_included(context).unwrap_or_default();
        Some(unit)
    };
    let mut units: Vec<_> = found.par_iter().filter_map(unit).collect();
    let included =
        units.iter().flat_map(|unit| unit.includes.iter().filter(|it| **it != unit.file));
    let included: BTreeSet<_> = included.cloned().collect();
    // Of kustomizations that include each other none would be left, and nobody would hear of it.
    let is_in_circle = |unit: &Unit<'_>| {
        let mut including = units.iter().filter(|other| other.includes.contains(&unit.file));
        unit.shape == Shape::Kustomization
            && including.all(|other| unit.includes.contains(&other.file))
    };
    let kept: Vec<_> =
        units.iter().map(|unit| !included.contains(&unit.file) || is_in_circle(unit)).collect();
    units =
        units.into_iter().zip(kept).filter_map(|(unit, is_kept)| is_kept.then_some(unit)).collect();

    let is_gitops = |file: &&Found| file.deployers.iter().any(|it| it.is_gitops());
    let gitops: Vec<_> =
        found.iter().filter(is_gitops).map(|it| context.checkout.folder.join(&it.within)).collect();
    for unit in units.iter_mut().filter(|unit| unit.is_applied()) {
        unit.may_be_gitops =
            gitops.iter().any(|file| *file == unit.file || unit.includes.contains(file));
    }
    units
}

fn is_kustomization(file: &Found) -> bool {
    // Some repositories keep a Flux Kustomization under that name.
    FileRole::of(&file.within) == FileRole::Kustomization
        && !file
            .text()
            .trim_start_matches(['-', '\n', '\r'])
            .starts_with("apiVersion: kustomize.toolkit")
}

/// Such as `values-prod.yaml`.
fn has_other_values(file: &Path) -> bool {
    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
    has_extension(file, &["yaml", "yml"]) && stem.contains("values") && stem != "values"
}

fn is_chart(file: &Found) -> bool {
    file.within.ends_with("Chart.yaml") && file.text().contains("name")
}

/// A file of `clusters/NAME/` is that cluster's, whatever kustomization stands above that folder.
fn is_of_own_cluster(file: &Found, kustomized: &BTreeSet<&Path>) -> bool {
    cluster_folder(&file.within).is_some_and(|(_, top)| {
        !file
            .folder()
            .ancestors()
            .take_while(|it| it.starts_with(&top))
            .any(|it| kustomized.contains(it))
    })
}

impl Unit<'_> {
    /// Whether exportgate can turn it into objects.
    pub(super) fn is_applied(&self) -> bool {
        matches!(self.shape, Shape::Kustomization | Shape::Chart | Shape::File)
    }

    pub(super) fn shares_a_base_with(&self, other: &Self) -> bool {
        !self.includes.is_disjoint(&other.includes)
    }

    /// Its kind and its name, as a part has them.
    pub(super) fn title(&self) -> (&'static str, String) {
        match self.shape {
            _ if is_kustomization(self.found) => ("kustomization", shown(self.found.folder())),
            Shape::Chart => ("chart", shown(self.found.folder())),
            _ => ("file", shown(&self.found.within)),
        }
    }

    pub(super) fn place(&self) -> Place {
        Place::start_of(&self.found.name)
    }

    /// Whether anything that exportgate reads or follows may come of it, by the text of its files.
    pub(super) fn may_have_objects(&self, context: &Context<'_>) -> bool {
        let (mut job, tree) = (Job::new(context, self.place()), context.checkout.tree());
        let has_objects = |source: Source| {
            has_deployers(&source.text)
                || source.text.contains("helmCharts")
                || source.text.contains("apiVersion")
                    && Input::new(Options::default()).read(&source)
        };
        let files = self.includes.iter().chain([&self.file]);
        matches!(self.shape, Shape::Chart | Shape::Foreign(_))
            || files.filter_map(|file| job.text(&tree, file).ok()).any(has_objects)
    }

    fn find_included(&self, context: &Context<'_>) -> Result<BTreeSet<PathBuf>> {
        let (mut job, tree) = (Job::new(context, self.place()), context.checkout.tree());
        if is_kustomization(self.found) || self.shape == Shape::Chart {
            let file = tree.resolve(Path::new(""), &self.file)?;
            let (folder, (settings, _)) =
                (file.parent().unwrap_or(&file), job.settings(&tree, &file)?);
            let own = settings
                .list("/dependencies")
                .iter()
                .filter_map(|it| it.text("/repository")?.strip_prefix("file://"));
            own.flat_map(|path| tree.resolve(folder, path))
                .for_each(|chart| job.claim(&tree, &chart.join("Chart.yaml")));
            match self.shape {
                Shape::Chart => job.claim_all(&tree, &tree.files(folder)?),
                _ => kustomize::claim_included(&mut job, &tree, folder, settings),
            }
        }
        Ok(job.record.used)
    }

    /// As it is when someone applies it by hand. A file is parsed only if `parse` says so, since
    /// the core reads its text anyway.
    pub(super) fn render(&self, context: &Context<'_>, parse: bool) -> Part {
        let mut job = Job::new(context, self.place());
        let objects = match (self.shape, &self.found.source) {
            (Shape::File, Ok(source)) if self.may_be_gitops => job.parse(source),
            (Shape::File, Ok(source)) if parse => Ok(job.parse(source).unwrap_or_default()),
            (Shape::File | Shape::Fragment, _) => Ok(Vec::new()),
            (Shape::Foreign(program), _) => {
                Err(Gap::unsupported(format!("exportgate does not run {program}"))
                    .decided_by(self.found.text()))
            }
            (Shape::Kustomization | Shape::Chart, _) => self.build(&mut job),
        };
        let (kind, name) = self.title();
        Part::new(kind, name, self.file.clone(), job, objects)
    }

    fn build(&self, job: &mut Job<'_>) -> Result<Vec<Object>> {
        let tree = job.context.checkout.tree();
        let file = tree.resolve(Path::new(""), &self.file)?;
        let folder = file.parent().unwrap_or(&file);
        if self.shape == Shape::Kustomization {
            return kustomize::build(job, &tree, folder, &Value::Null);
        }
        let (metadata, _) = job.settings(&tree, &file)?;
        if metadata.at("/type") == "library" || job.is_excluded(&tree, &folder.join("templates")) {
            return Ok(Vec::new());
        }
        for other in tree
            .files(folder)?
            .iter()
            .filter(|it| it.parent() == Some(folder) && has_other_values(it))
        {
            let name = shown(other.strip_prefix(folder).unwrap_or(other));
            let gap = Gap::unsupported(format!(
                "it is rendered without `{name}`, since nothing says where that applies"
            ));
            let gap = gap.decided_by((name, job.bytes(&tree, other)?));
            job.record.gaps.push(gap);
        }
        let name = metadata.text("/name").unwrap_or_default().to_lowercase().replace('_', "-");
        let release = Release::new(&name, job.context.settings.namespace);
        Chart::Here(tree.clone(), folder.to_owned()).render(job, &release)
    }
}
