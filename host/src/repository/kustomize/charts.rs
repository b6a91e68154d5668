//! A kustomization's `helmCharts`. kustomize would run Helm for them, and fetch without asking.

use std::path::Path;

use serde_json::Value;

use super::references::chart_folder;
use crate::repository::gap::Result;
use crate::repository::helm::{Chart, Release};
use crate::repository::job::Job;
use crate::repository::json::{Json, printed};
use crate::repository::object::Object;
use crate::repository::tree::Tree;

pub(super) fn render(
    job: &mut Job<'_>,
    tree: &Tree,
    folder: &Path,
    kustomization: &Value,
) -> Result<Vec<Object>> {
    let mut objects = Vec::new();
    for entry in kustomization.list("/helmCharts") {
        let name = entry.text("/name").unwrap_or_default();
        let chart = match entry.text("/repo") {
            Some(url) => Chart::from_repository(job, url, name, &printed(entry.at("/version"))),
            None => {
                Chart::Here(tree.clone(), tree.resolve(folder, chart_folder(kustomization, entry))?)
            }
        };
        let namespace = entry.text("/namespace").or(kustomization.text("/namespace"));
        let namespace = namespace.unwrap_or(job.context.settings.namespace);
        let mut release =
            Release::new(entry.text("/releaseName").unwrap_or("release-name"), namespace);
        if let Some(file) = entry.text("/valuesFile") {
            release.add_file(job, tree, &tree.resolve(folder, file)?)?;
        }
        release.add_values(entry.at("/valuesInline"));
        for file in entry.texts("/additionalValuesFiles") {
            release.add_file(job, tree, &tree.resolve(folder, file)?)?;
        }
        objects.extend(chart.render(job, &release)?);
    }
    Ok(objects)
}
