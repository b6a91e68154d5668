//! Reads the files behind a path.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use exportgate_core::layout::cluster_folder;
use exportgate_core::repository::{Cause, NotRendered};
use exportgate_core::{Input, Place, Source};

use super::kustomize;
use super::walk::{display, walk};
use crate::repository::{self, Account, Checkout, Exclusions, Found, Memory, Reading, Settings};

/// A file's text, or why it has none. That is told later, with all other faults of the input.
type Decoded = std::result::Result<Source, exportgate_core::Error>;

/// The name of the source that `-` gives.
pub(crate) const STDIN: &str = "<stdin>";

/// A file, a folder or `-`, and the one cluster that its objects are in.
#[derive(Clone, Debug)]
pub(crate) struct Location {
    pub path: PathBuf,
    pub cluster: Option<String>,
}

impl Location {
    /// Reads `[CLUSTER=]PATH`. A path that exists is a path, whatever characters it has.
    pub(crate) fn from_argument(argument: &Path) -> Self {
        Self::within(Path::new(""), argument)
    }

    pub(crate) fn from_arguments(arguments: &[PathBuf]) -> Vec<Self> {
        arguments.iter().map(|path| Self::from_argument(path)).collect()
    }

    pub(crate) fn is_stdin(&self) -> bool {
        self.path == Path::new("-")
    }

    /// The same, with the path relative to `folder`.
    pub(crate) fn within(folder: &Path, argument: impl AsRef<Path>) -> Self {
        let whole: PathBuf = folder.join(&argument).components().collect();
        match argument.as_ref().to_str().and_then(|text| text.split_once('=')) {
            Some((cluster, path)) if !whole.exists() => {
                Self { path: folder.join(path), cluster: Some(cluster.to_owned()) }
            }
            _ => Self { path: whole, cluster: None },
        }
    }
}

/// How folders are read.
#[derive(Clone, Debug, Default)]
pub(crate) struct Manner {
    /// As release 0.1.0 read them.
    pub is_raw: bool,
    pub fetch: bool,
    pub exclude: Exclusions,
    pub namespace: Option<String>,
    /// Of the input before a change.
    pub earlier: Memory,
}

/// The text that was found, in the order in which it takes effect.
#[derive(Clone, Debug, Default)]
pub(crate) struct Files {
    pub sources: Vec<Source>,
    /// The kustomizations that lay too deep to be built.
    pub unbuilt: Vec<String>,
    pub undecodable: Vec<exportgate_core::Error>,
    pub account: Account,
    pub manner: Manner,
    bytes: u64,
    has_read_stdin: bool,
}

impl Files {
    pub(super) fn new(manner: Manner) -> Self {
        Self { manner, ..Self::default() }
    }

    /// Reads one of `all`, the locations of the input.
    pub(crate) fn add(&mut self, location: &Location, all: &[Location]) -> Result<()> {
        let (path, cluster) = (&location.path, location.cluster.as_deref());
        // A cluster that is named exists, even if its folder is empty.
        self.sources.extend(cluster.map(|name| Source::new(&display(path), "").in_cluster(name)));
        let count = self.sources.len();
        match (kustomize::folder_of(path), self.manner.is_raw) {
            _ if path == Path::new("-") => {
                ensure!(!self.has_read_stdin, "standard input can be read only once");
                self.has_read_stdin = true;
                self.read(STDIN, io::stdin().lock(), cluster)?;
            }
            (_, false) if path.is_dir() => return self.add_repository(path, None, cluster, all),
            (Some(folder), false) => return self.add_repository(folder, Some(path), cluster, all),
            (_, true) if path.is_dir() => self.add_raw_folder(path, cluster)?,
            (Some(folder), true) => self.build(folder, cluster)?,
            (None, _) => self.add_file(path, cluster)?,
        }
        let reason = "it is followed only when `-f` is given a folder, without `--raw`";
        let unfollowed = |source| NotRendered::deployers_in(source, reason);
        self.account.not_rendered.extend(self.sources.iter().skip(count).flat_map(unfollowed));
        Ok(())
    }

    /// Reads a folder as it deploys, or `only` its kustomization.
    fn add_repository(
        &mut self,
        folder: &Path,
        only: Option<&Path>,
        cluster: Option<&str>,
        all: &[Location],
    ) -> Result<()> {
        let checkout = Checkout::around(folder)
            .with_context(|| format!("cannot read `{}`", display(folder)))?;
        let (paths, leaving) = match only {
            Some(file) => (vec![folder.join(file.file_name().unwrap_or_default())], Vec::new()),
            None => walk(&self.manner.exclude, folder, Some(&checkout))?,
        };
        let mut found = Vec::new();
        for path in paths {
            let within = path.strip_prefix(folder).unwrap_or(&path).to_owned();
            found.push(Found::new(within, display(&path), self.open(&path)?));
        }
        let settings = Settings {
            cluster,
            namespace: self.manner.namespace.as_deref().unwrap_or("default"),
            fetch: self.manner.fetch,
            exclude: &self.manner.exclude,
            earlier: &self.manner.earlier,
            whole_input: &|| [self.sources.clone(), self.as_they_stand(all)].concat(),
        };
        let Reading { files, sources, mut account } =
            repository::read(&checkout, &found, &settings);
        account.not_rendered.extend(leaving.iter().map(|link| {
            let (name, reason) = (
                display(link.strip_prefix(folder).unwrap_or(link)),
                "it leads outside the repository",
            );
            NotRendered::new(
                "link",
                &name,
                Cause::Failed,
                reason.to_owned(),
                Place::start_of(&display(link)),
            )
        }));
        if files.is_empty()
            && account.rendered.is_empty()
            && let Some(failed) =
                account.not_rendered.iter().find(|part| part.cause == Cause::Failed)
        {
            bail!(
                "{}: {}: {} (`--exclude` leaves a folder out)",
                failed.place,
                failed.title(),
                failed.reason
            );
        }
        let mut found: BTreeMap<_, _> =
            found.into_iter().map(|it| (it.within, it.source)).collect();
        for (path, cluster) in files {
            found
                .remove(&path)
                .into_iter()
                .for_each(|source| self.keep(source, cluster.as_deref()));
        }
        self.sources.extend(sources);
        self.account.extend(account);
        Ok(())
    }

    /// Every file of `locations` that can be read, with nothing built. The faults are told later.
    fn as_they_stand(&self, locations: &[Location]) -> Vec<Source> {
        let mut files = Self::new(self.manner.clone());
        let paths: Vec<_> =
            locations.iter().flat_map(|it| files.walk(&it.path).unwrap_or_default()).collect();
        paths.iter().filter_map(|path| files.open(path).ok()?.ok()).collect()
    }

    fn add_raw_folder(&mut self, root: &Path, given: Option<&str>) -> Result<()> {
        let mut built: Vec<PathBuf> = Vec::new();
        for path in self.walk(root)? {
            let within = path.strip_prefix(root).unwrap_or(&path);
            let of_cluster = cluster_folder(within).filter(|_| given.is_none());
            let cluster = given.or(of_cluster.as_ref().map(|(name, _)| *name));
            // The folder that would be built in place of this file: the root, or the cluster's.
            let top = of_cluster.map_or_else(|| root.to_owned(), |(_, folder)| root.join(folder));
            if built.contains(&top) {
                continue;
            }
            if kustomize::is_in(&top) {
                self.build(&top, cluster)?;
                built.push(top);
            } else if kustomize::folder_of(&path).is_some() {
                self.unbuilt.push(display(&path));
            } else {
                self.add_file(&path, cluster)?;
            }
        }
        Ok(())
    }

    /// The manifests and kustomizations under `root`, by path.
    pub(crate) fn walk(&self, root: &Path) -> Result<Vec<PathBuf>> {
        Ok(walk(&self.manner.exclude, root, None)?.0)
    }

    pub(crate) fn add_file(&mut self, path: &Path, cluster: Option<&str>) -> Result<()> {
        let source = self.open(path)?;
        self.keep(source, cluster);
        Ok(())
    }

    fn build(&mut self, folder: &Path, cluster: Option<&str>) -> Result<()> {
        let name = format!("{} (kustomized)", display(folder));
        self.read(&name, kustomize::build(folder)?.as_slice(), cluster)
    }

    fn read(&mut self, name: &str, reader: impl Read, cluster: Option<&str>) -> Result<()> {
        let source = self.decode(name, reader)?;
        self.keep(source, cluster);
        Ok(())
    }

    fn keep(&mut self, source: Decoded, cluster: Option<&str>) {
        match source {
            Ok(source) => self.sources.push(cluster.into_iter().fold(source, Source::in_cluster)),
            Err(error) => self.undecodable.push(error),
        }
    }

    fn open(&mut self, path: &Path) -> Result<Decoded> {
        let name = display(path);
        let file = File::open(path).with_context(|| format!("cannot read `{name}`"))?;
        self.check_size(&name, file.metadata().map_or(0, |metadata| metadata.len()))?;
        self.decode(&name, file)
    }

    fn decode(&mut self, name: &str, reader: impl Read) -> Result<Decoded> {
        let mut bytes = Vec::new();
        (reader.take(Input::MAX_BYTES - self.bytes + 1).read_to_end(&mut bytes))
            .with_context(|| format!("cannot read `{name}`"))?;
        self.check_size(name, bytes.len() as u64)?;
        self.bytes += bytes.len() as u64;
        Ok(Source::from_bytes(name, &bytes))
    }

    fn check_size(&self, name: &str, size: u64) -> Result<()> {
        let fits = self.bytes.saturating_add(size) <= Input::MAX_BYTES;
        ensure!(fits, "with `{name}`, the input is larger than the limit of 1 GiB");
        Ok(())
    }
}
