//! Reads a folder as it deploys: through Flux, Argo CD, kustomize and Helm.
//!
//! `survey` finds the folder's units, and `roots` those that nothing else deploys. `follow` goes
//! from each deployer to its objects. Whatever cannot be rendered leaves a `gap`.
//!
//! May use: nothing.

mod alternatives;
mod argo;
mod checkout;
mod deployer;
mod exclusions;
mod fetch;
mod flagger;
mod flux;
mod follow;
mod gap;
mod helm;
mod job;
mod json;
mod known;
mod kustomize;
mod memory;
mod object;
mod program;
mod reading;
mod roots;
mod stage;
mod survey;
mod tree;
mod written;

use std::path::{Path, PathBuf};

use exportgate_core::Source;
use exportgate_core::repository::Deployer;

pub(crate) use checkout::Checkout;
pub(crate) use exclusions::{Exclusion, Exclusions};
use job::Context;
pub(crate) use memory::Memory;
pub(crate) use reading::{Account, Reading, Rendered};
use roots::Deployment;
use survey::Shape;

/// How a folder is read.
pub(crate) struct Settings<'s> {
    /// The one cluster that it is for.
    pub cluster: Option<&'s str>,
    /// For a chart that nothing gives one.
    pub namespace: &'s str,
    pub fetch: bool,
    pub exclude: &'s Exclusions,
    /// Of the input before a change.
    pub earlier: &'s Memory,
    /// Every file of the input, as it stands. It is asked for the ExportMesh, if a generator needs that.
    pub whole_input: &'s (dyn Fn() -> Vec<Source> + Sync),
}

/// A file of the folder.
#[derive(Debug)]
pub(crate) struct Found {
    pub within: PathBuf,
    /// What messages call it.
    pub name: String,
    pub source: Result<Source, exportgate_core::Error>,
    /// Those that its text may have.
    deployers: Vec<Deployer>,
}

impl Found {
    pub(crate) fn new(
        within: PathBuf,
        name: String,
        source: Result<Source, exportgate_core::Error>,
    ) -> Self {
        let deployers = source.iter().flat_map(|it| Deployer::mentioned_in(&it.text)).collect();
        Self { within, name, source, deployers }
    }

    fn folder(&self) -> &Path {
        self.within.parent().unwrap_or(&self.within)
    }

    fn text(&self) -> &str {
        self.source.as_ref().map_or("", |source| &source.text)
    }

    /// A larger one is a dump of a cluster, which is not parsed twice on the chance of a reference.
    fn is_small(&self) -> bool {
        self.text().len() < 1 << 20
    }
}

/// Whether a file that is no manifest tells of objects all the same.
pub(crate) fn is_foreign(file: &Path) -> bool {
    tree::has_extension(file, &["jsonnet"]) || file.ends_with("helmfile.yaml.gotmpl")
}

pub(crate) fn read(checkout: &Checkout, found: &[Found], settings: &Settings<'_>) -> Reading {
    let context = Context::new(checkout, settings);
    let units = survey::survey(&context, found);
    let is_repository = checkout.folder.join(".git").exists()
        || units.iter().any(|unit| unit.shape != Shape::File || unit.may_be_gitops);
    let mut deployment = Deployment::of(&context, &units, found);
    let top = checkout.folder.file_name().unwrap_or_default().to_string_lossy();
    alternatives::name_clusters(&mut deployment.roots, &top, settings.namespace);
    settings.earlier.keep_clusters(&mut deployment.roots);
    Reading::of(&context, deployment, is_repository)
}

fn has_deployers(text: &str) -> bool {
    Deployer::mentioned_in(text).next().is_some()
}
