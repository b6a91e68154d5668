//! Renders charts with the real `helm template`, on a stage.

mod istiod;
mod release;
mod staging;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use exportgate_core::Source;
use exportgate_core::kinds::KindInfo;
use exportgate_core::repository::{Cause, Outline};

pub(super) use release::Release;
use staging::{Position, Staging};

use super::checkout::without_user;
use super::gap::{Gap, Result};
use super::job::Job;
use super::json::Json;
use super::object::Object;
use super::program::HELM;
use super::tree::{Tree, shown};
use super::written::Written;

/// What charts take the cluster's version to be.
const KUBERNETES: &str = "1.34.0";

#[derive(Debug)]
pub(super) enum Chart {
    Here(Tree, PathBuf),
    Absent { name: String, gap: Gap },
}

impl Chart {
    /// A chart of a Helm repository or a registry, which is absent without `--fetch`.
    pub(super) fn from_repository(job: &Job<'_>, url: &str, name: &str, version: &str) -> Self {
        let found = match &job.context.fetcher {
            Some(fetcher) => fetcher.chart(url, name, version).and_then(|tree| {
                let folder = tree.resolve_from_root(name.rsplit('/').next().unwrap_or(name))?;
                Ok((tree, folder))
            }),
            None => {
                Err(Gap::elsewhere(format!("the chart `{name}` is in `{}`", without_user(url)))
                    .decided_by((url, name, version)))
            }
        };
        Self::named(name, found)
    }

    /// The chart that was looked for under `path`, whether or not it was found.
    pub(super) fn named(path: &str, found: Result<(Tree, PathBuf)>) -> Self {
        match found {
            Ok((tree, folder)) => Self::Here(tree, folder),
            Err(gap) => Self::Absent {
                name: path.trim_end_matches('/').rsplit('/').next().unwrap_or(path).to_owned(),
                gap,
            },
        }
    }

    /// Its objects, some of which may lack their namespace. An absent chart has none, and leaves a gap.
    pub(super) fn render(&self, job: &mut Job<'_>, release: &Release) -> Result<Vec<Object>> {
        match self {
            Self::Here(tree, folder) if job.is_excluded(tree, folder) => Ok(Vec::new()),
            Self::Here(tree, folder) => template(job, tree, folder, release),
            Self::Absent { gap, .. } if gap.cause == Cause::Failed => Err(gap.clone()),
            Self::Absent { name, gap } => {
                let values = release.all_values();
                let installed = istiod::operator(
                    name,
                    &release.namespace,
                    &values,
                    &job.place,
                    &release.writings,
                );
                job.record.derived.extend(installed);
                job.record.gaps.push(gap.clone().decided_by((
                    &release.name,
                    &release.namespace,
                    values,
                    &release.flags,
                )));
                Ok(Vec::new())
            }
        }
    }
}

fn template(
    job: &mut Job<'_>,
    tree: &Tree,
    folder: &Path,
    release: &Release,
) -> Result<Vec<Object>> {
    job.renders("the chart", folder);
    let mut staging = Staging::new(job, release)?;
    let top = Position {
        folder: Path::new("chart"),
        printed: Path::new(""),
        values: &release.all_values(),
    };
    staging.add(tree, folder, &top)?;
    let Staging { stage, templates, defaults, left_out, .. } = staging;
    stage.write("values.json", release.values.to_string())?;
    release
        .defaults
        .iter()
        .try_for_each(|values| stage.write("chart/values.yaml", values.to_string()))?;

    let mut arguments = vec![
        format!("--namespace={}", release.namespace),
        format!("--kube-version={KUBERNETES}"),
        format!("--api-versions={}", api_versions().join(",")),
    ];
    arguments.extend(release.flags.iter().map(|(flag, value)| format!("{flag}={value}")));
    let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
    // A schema can refer to any URL or file.
    let fixed = [
        "template",
        "--values=values.json",
        "--include-crds",
        "--skip-tests",
        "--skip-schema-validation",
    ];
    let arguments = [&fixed[..], &arguments, &["--", &release.name, "./chart"]].concat();
    let printed =
        stage.run(&HELM, Path::new(""), &arguments).map_err(|gap| match left_out.first() {
            // The chart's own templates use those of a dependency.
            Some(missing) if gap.reason.contains("no template") => {
                missing.clone().decided_by((job.content, &release.values, &release.flags))
            }
            _ => Gap {
                reason: gap.reason.replacen(
                    " failed",
                    &format!(" failed on `{}`", shown(folder)),
                    1,
                ),
                ..gap
            },
        })?;
    job.record.gaps.extend(left_out);

    let overlays = [defaults, release.writings.clone()].concat();
    let (mut objects, mut counts) = (Vec::new(), BTreeMap::<_, usize>::new());
    for document in printed.split("---\n# Source: ").skip(1) {
        let (path, text) = document.split_once('\n').unwrap_or_default();
        let file: PathBuf = Path::new(path).iter().skip(1).collect();
        let unreadable =
            |error| Gap::failed(format!("in what `{path}` prints, {}", Gap::from(error).reason));
        for Outline { json, .. } in Outline::of(&Source::new(path, text)).map_err(unreadable)? {
            let Some(kind) = json.text("/kind").map(str::to_owned) else { continue };
            let earlier = counts.entry((path, kind.clone())).or_default();
            let written =
                templates.get(&file).map(|template| manifest_in(template, &kind, *earlier));
            *earlier += 1;
            let written = written.unwrap_or_else(|| Written::at(job.place.clone()));
            objects.push(Object::new(json, written).with_overlays(&overlays));
        }
    }
    Ok(objects)
}

/// The manifest of `template` that prints an object of `kind`, after `earlier` ones of that kind.
fn manifest_in(template: &Source, kind: &str, earlier: usize) -> Written {
    let lines: Vec<_> = template.text.lines().zip(1..).collect();
    let has_kind = |(line, _): &(&str, u32)| {
        line.strip_prefix("kind:").is_some_and(|it| it.trim().trim_matches('"') == kind)
    };
    let manifests =
        lines.split(|(line, _)| line.starts_with("---")).filter(|it| it.iter().any(has_kind));
    Written::of_template(&template.name, manifests.take(earlier + 1).last().unwrap_or(&lines))
}

/// Charts leave out a route or a policy unless the cluster has its API, so it is taken to have all
/// that exportgate reads.
fn api_versions() -> Vec<String> {
    let mut versions = BTreeSet::new();
    for kind in KindInfo::all().filter(|kind| kind.name != "ExportTest") {
        let of_kind = kind
            .version
            .map_or(vec!["v1", "v1beta1", "v1alpha1", "v1alpha2", "v1alpha3"], |only| vec![only]);
        // Of the clouds' own groups, a chart would pick one that most clusters lack.
        let group = kind.groups.first().copied().unwrap_or_default();
        for version in
            of_kind.iter().map(|it| format!("{group}/{it}").trim_start_matches('/').to_owned())
        {
            versions.extend([format!("{version}/{}", kind.name), version]);
        }
    }
    Vec::from_iter(versions)
}
