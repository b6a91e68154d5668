//! Copies a chart, with its dependencies, to a stage.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use exportgate_core::Source;
use serde_json::{Value, json};

use super::{Chart, Release, istiod};
use crate::repository::gap::{Gap, Result};
use crate::repository::job::{Job, MAX_DEPTH};
use crate::repository::json::{Json, merge, printed};
use crate::repository::stage::Stage;
use crate::repository::tree::{Tree, shown};
use crate::repository::written::Written;

pub(super) struct Staging<'j, 'c> {
    job: &'j mut Job<'c>,
    release: &'j Release,
    pub stage: Stage,
    /// The text of each template in the repository, by the path that Helm prints for it.
    pub templates: BTreeMap<PathBuf, Source>,
    /// The charts' own `values.yaml`, the innermost first.
    pub defaults: Vec<Arc<Written>>,
    /// The dependencies that it is rendered without.
    pub left_out: Vec<Gap>,
}

/// Where a chart goes.
pub(super) struct Position<'p> {
    /// On the stage.
    pub folder: &'p Path,
    /// In what Helm prints, which has a dependency's alias for its name.
    pub printed: &'p Path,
    /// What its parent or the release gives it.
    pub values: &'p Value,
}

impl<'j, 'c> Staging<'j, 'c> {
    pub(super) fn new(job: &'j mut Job<'c>, release: &'j Release) -> Result<Self> {
        let (templates, defaults, left_out) = Default::default();
        Ok(Self { job, release, stage: Stage::new()?, templates, defaults, left_out })
    }

    pub(super) fn add(&mut self, tree: &Tree, chart: &Path, to: &Position<'_>) -> Result<()> {
        let files = tree.files(chart)?;
        self.job.claim_all(tree, &files);
        if !files.contains(&chart.join("Chart.yaml")) {
            return Err(Gap::failed(format!("`{}` has no `Chart.yaml`", shown(chart))));
        } else if to.folder.iter().count() > 2 * MAX_DEPTH {
            return Err(Gap::failed(format!("the chart `{}` depends on itself", shown(chart))));
        }
        for file in &files {
            let within = file.strip_prefix(chart).unwrap_or(file);
            let is_template = within.iter().any(|step| step == "templates");
            match self.job.text(tree, file) {
                Ok(source) if is_template || within.extension().is_some_and(|it| it == "yaml") => {
                    self.stage.write(to.folder.join(within), &*source.text)?;
                    let is_here = tree.original(file).is_some();
                    self.templates.extend(is_here.then(|| (to.printed.join(within), source)));
                }
                _ => self.stage.write(to.folder.join(within), self.job.bytes(tree, file)?)?,
            }
        }
        let own = chart.join("values.yaml");
        let (mut values, writings) =
            if files.contains(&own) { self.job.settings(tree, &own)? } else { Default::default() };
        merge(&mut values, to.values);
        for name in ["Chart.yaml", "requirements.yaml"]
            .into_iter()
            .filter(|it| files.contains(&chart.join(it)))
        {
            let (mut metadata, _) = self.job.settings(tree, &chart.join(name))?;
            let Some(Value::Array(dependencies)) = metadata.get_mut("dependencies") else {
                continue;
            };
            let count = dependencies.len();
            for dependency in std::mem::take(dependencies) {
                let is_there = self.dependency(
                    tree,
                    chart,
                    &files,
                    &dependency,
                    &Position { values: &values, ..*to },
                )?;
                dependencies.extend(is_there.then_some(dependency));
            }
            if dependencies.len() < count {
                self.stage.write(to.folder.join(name), metadata.to_string())?;
            }
        }
        self.defaults.extend(writings);
        Ok(())
    }

    /// Stages a dependency unless the chart has it already, and says whether it is there now.
    fn dependency(
        &mut self,
        tree: &Tree,
        chart: &Path,
        files: &[PathBuf],
        dependency: &Value,
        parent: &Position<'_>,
    ) -> Result<bool> {
        let name = dependency.text("/name").unwrap_or_default();
        let alias = dependency.text("/alias").unwrap_or(name);
        let url = dependency.text("/repository").unwrap_or_default();
        let (own, archive) = (chart.join("charts").join(name), format!("{name}-"));
        let is_archive = |file: &Path| {
            let version = file.file_name().and_then(|it| it.to_str()?.strip_prefix(&archive));
            file.parent() == own.parent()
                && version
                    .is_some_and(|it| it.trim_start_matches('v').starts_with(char::is_numeric))
        };
        let mut values = json!({"global": parent.values.at("/global")});
        merge(&mut values, parent.values.get(alias).unwrap_or_default());
        if name.contains(['/', '\\']) || name.starts_with('.') {
            return Err(Gap::failed(format!("`{name}` is no name of a chart")));
        } else if files.iter().any(|file| file.starts_with(&own) || is_archive(file))
            || url.is_empty()
        {
            return Ok(true);
        }
        let source = match url.strip_prefix("file://") {
            Some(path) => Chart::Here(tree.clone(), tree.resolve(chart, path)?),
            None if is_turned_off(dependency, parent.values) => return Ok(false),
            None => {
                Chart::from_repository(self.job, url, name, &printed(dependency.at("/version")))
            }
        };
        match source {
            Chart::Here(tree, chart) => {
                let folder = &parent.folder.join("charts").join(name);
                let printed = &parent.printed.join("charts").join(alias);
                self.add(&tree, &chart, &Position { folder, printed, values: &values })?;
                Ok(true)
            }
            Chart::Absent { name, gap } => {
                let writings =
                    self.job.settings(tree, &chart.join("values.yaml")).unwrap_or_default().1;
                let writings = [writings, self.release.writings.clone()].concat();
                let installed = istiod::operator(
                    &name,
                    &self.release.namespace,
                    &values,
                    &self.job.place,
                    &writings,
                );
                self.job.record.derived.extend(installed);
                self.left_out.push(gap.decided_by(values));
                Ok(false)
            }
        }
    }
}

/// The first of its conditions that the values have decides.
fn is_turned_off(dependency: &Value, values: &Value) -> bool {
    let conditions = dependency.text("/condition").unwrap_or_default().split(',');
    let mut set = conditions
        .filter_map(|path| values.at(&format!("/{}", path.trim().replace('.', "/"))).as_bool());
    set.next() == Some(false)
}
