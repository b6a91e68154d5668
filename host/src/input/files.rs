//! Finds and reads the files behind a path.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use exportgate_core::layout::{FileRole, cluster_folder};
use exportgate_core::{Input, Source};
use walkdir::WalkDir;
use wildmatch::WildMatch;

use super::kustomize;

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

/// The text that was found, in the order in which it takes effect.
#[derive(Clone, Debug, Default)]
pub(crate) struct Files {
    pub sources: Vec<Source>,
    /// The kustomizations that lay too deep to be built.
    pub unbuilt: Vec<String>,
    pub undecodable: Vec<exportgate_core::Error>,
    exclude: Vec<WildMatch>,
    bytes: u64,
    has_read_stdin: bool,
}

impl Files {
    pub(super) fn excluding(globs: &[String]) -> Self {
        let exclude = globs.iter().map(|glob| WildMatch::new(glob.trim_end_matches('/')));
        Self { exclude: exclude.collect(), ..Self::default() }
    }

    pub(crate) fn add(&mut self, Location { path, cluster }: &Location) -> Result<()> {
        let cluster = cluster.as_deref();
        // A cluster that is named exists, even if its folder is empty.
        self.sources.extend(cluster.map(|name| Source::new(&display(path), "").in_cluster(name)));
        if path == Path::new("-") {
            ensure!(!self.has_read_stdin, "standard input can be read only once");
            self.has_read_stdin = true;
            self.read(STDIN, io::stdin().lock(), cluster)
        } else if path.is_dir() {
            self.add_folder(path, cluster)
        } else if let Some(folder) = kustomize::folder_of(path) {
            self.build(folder, cluster)
        } else {
            self.add_file(path, cluster)
        }
    }

    fn add_folder(&mut self, root: &Path, given: Option<&str>) -> Result<()> {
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
        let is_excluded = |path: &Path| {
            let within = path.strip_prefix(root).unwrap_or(path);
            let name = within.file_name().unwrap_or_default().to_string_lossy();
            let matches = |glob: &WildMatch| glob.matches(&name) || glob.matches(&display(within));
            name == ".git" || self.exclude.iter().any(matches)
        };
        let walk = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
        let mut paths = Vec::new();
        for entry in walk.filter_entry(|entry| entry.depth() == 0 || !is_excluded(entry.path())) {
            match entry {
                Ok(entry) if entry.file_type().is_file() && is_wanted(entry.path()) => {
                    paths.push(entry.into_path());
                }
                Ok(_) => {}
                // A link to a folder above leads to nothing new, and a broken one to nothing.
                Err(error) if error.loop_ancestor().is_some() => {}
                Err(error) if error.path().is_some_and(|p| is_excluded(p) || is_stray_link(p)) => {}
                Err(error) => {
                    let path = display(error.path().unwrap_or(root));
                    let cause = error.into_io_error().map(|cause| cause.to_string());
                    bail!("cannot read `{path}`: {}", cause.unwrap_or_default());
                }
            }
        }
        Ok(paths)
    }

    pub(crate) fn add_file(&mut self, path: &Path, cluster: Option<&str>) -> Result<()> {
        let name = display(path);
        let file = File::open(path).with_context(|| format!("cannot read `{name}`"))?;
        self.check_size(&name, file.metadata().map_or(0, |metadata| metadata.len()))?;
        self.read(&name, file, cluster)
    }

    fn build(&mut self, folder: &Path, cluster: Option<&str>) -> Result<()> {
        let name = format!("{} (kustomized)", display(folder));
        self.read(&name, kustomize::build(folder)?.as_slice(), cluster)
    }

    fn read(&mut self, name: &str, reader: impl Read, cluster: Option<&str>) -> Result<()> {
        let mut bytes = Vec::new();
        (reader.take(Input::MAX_BYTES - self.bytes + 1).read_to_end(&mut bytes))
            .with_context(|| format!("cannot read `{name}`"))?;
        self.check_size(name, bytes.len() as u64)?;
        self.bytes += bytes.len() as u64;
        match Source::from_bytes(name, &bytes) {
            Ok(source) => self.sources.push(cluster.into_iter().fold(source, Source::in_cluster)),
            Err(error) => self.undecodable.push(error),
        }
        Ok(())
    }

    fn check_size(&self, name: &str, size: u64) -> Result<()> {
        let fits = self.bytes.saturating_add(size) <= Input::MAX_BYTES;
        ensure!(fits, "with `{name}`, the input is larger than the limit of 1 GiB");
        Ok(())
    }
}

fn display(path: &Path) -> String {
    let shortened = path.strip_prefix(".").ok().filter(|rest| !rest.as_os_str().is_empty());
    shortened.unwrap_or(path).display().to_string()
}

fn is_wanted(path: &Path) -> bool {
    FileRole::of(path) != FileRole::Other
}

fn is_stray_link(path: &Path) -> bool {
    path.is_symlink() && !path.exists() && !is_wanted(path)
}
