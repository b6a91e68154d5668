//! A folder that no path may leave: the repository, a copy of parts of it, or what was fetched.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use ignore::WalkBuilder;
use path_clean::PathClean;
use tempfile::TempDir;

use super::gap::{Gap, Result};

#[derive(Clone, Debug)]
pub(super) struct Tree {
    /// Without links.
    root: PathBuf,
    /// None for the repository itself.
    temporary: Option<Arc<Temporary>>,
}

#[derive(Debug)]
struct Temporary {
    _folder: TempDir,
    /// For each file that is a copy, the one in the repository.
    originals: BTreeMap<PathBuf, PathBuf>,
}

impl Tree {
    pub(super) fn at(root: PathBuf) -> Self {
        Self { root, temporary: None }
    }

    pub(super) fn temporary(
        folder: TempDir,
        originals: BTreeMap<PathBuf, PathBuf>,
    ) -> Result<Self> {
        let root = folder.path().canonicalize()?;
        Ok(Self { root, temporary: Some(Temporary { _folder: folder, originals }.into()) })
    }

    /// The path from the root to what `path` names in `folder`, with links resolved. It need not exist.
    pub(super) fn resolve(&self, folder: &Path, path: impl AsRef<Path>) -> Result<PathBuf> {
        let named = self.root.join(folder).join(&path).clean();
        let real = named.canonicalize().unwrap_or(named);
        let within = real.strip_prefix(&self.root).ok();
        // `.git` may hold credentials.
        let within = within
            .filter(|it| it.components().all(|step| step != Component::Normal(".git".as_ref())));
        within.map(Path::to_owned).ok_or_else(|| {
            Gap::failed(format!("`{}` leads outside the repository", path.as_ref().display()))
        })
    }

    /// The same for a path that is given from the root, as Flux and Argo CD give theirs.
    pub(super) fn resolve_from_root(&self, path: &str) -> Result<PathBuf> {
        self.resolve(Path::new(""), path.trim_start_matches('/'))
    }

    /// Where a resolved path is on disk.
    pub(super) fn on_disk(&self, path: &Path) -> PathBuf {
        self.root.join(path)
    }

    /// Where it is in the repository; none for what was fetched.
    pub(super) fn original(&self, path: &Path) -> Option<PathBuf> {
        match &self.temporary {
            None => Some(self.on_disk(path)),
            Some(temporary) => temporary.originals.get(path).cloned(),
        }
    }

    /// The files below `folder`, in order. Each is still to be [resolved](Self::resolve).
    pub(super) fn files(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        self.walk(folder, |_| {})
    }

    /// The same without those that a `.sourceignore` keeps from Flux.
    pub(super) fn files_for_flux(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        self.walk(folder, |walk| {
            walk.add_custom_ignore_filename(".sourceignore");
        })
    }

    fn walk(&self, folder: &Path, adjust: impl FnOnce(&mut WalkBuilder)) -> Result<Vec<PathBuf>> {
        let (root, wanted) = (self.root.clone(), self.on_disk(folder));
        let mut walk = WalkBuilder::new(&root);
        walk.standard_filters(false).follow_links(true).sort_by_file_name(Ord::cmp);
        let top = wanted.clone();
        walk.filter_entry(move |entry| {
            let (path, is_folder) = (entry.path(), entry.path().is_dir());
            // A link that leaves is listed like a file, so that whoever needs it gets the error.
            let leaves = || path.canonicalize().is_ok_and(|real| !real.starts_with(&root));
            let is_behind_one = || path.parent().is_some_and(|it| it.is_symlink() && leaves());
            (top.starts_with(path) && is_folder || path.starts_with(&top))
                && entry.file_name() != ".git"
                && !is_behind_one()
        });
        adjust(&mut walk);
        let mut files = Vec::new();
        for entry in walk.build() {
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) if is_denied(&error) => return Err(Gap::failed(error.to_string())),
                // A link to a folder above leads to nothing new, and a broken one to nothing.
                Err(_) => continue,
            };
            let path = entry.path().strip_prefix(&self.root).unwrap_or(entry.path());
            let leaves = || entry.path_is_symlink() && self.resolve(Path::new(""), path).is_err();
            if entry.path().starts_with(&wanted) && (entry.path().is_file() || leaves()) {
                files.push(path.to_owned());
            }
        }
        Ok(files)
    }
}

fn is_denied(error: &ignore::Error) -> bool {
    error.io_error().is_some_and(|cause| cause.kind() == std::io::ErrorKind::PermissionDenied)
}

/// A path from the root as messages give it.
pub(super) fn shown(path: &Path) -> String {
    path.clean().display().to_string()
}

pub(super) fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|wanted| own == *wanted))
}
