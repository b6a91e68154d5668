//! Finds the files of a folder.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use exportgate_core::layout::FileRole;
use walkdir::{DirEntry, WalkDir};

use crate::repository::{self, Checkout, Exclusions};

/// The manifests and kustomizations under `root`, by path, and apart from them the links that would
/// leave `checkout`.
pub(super) fn walk(
    exclude: &Exclusions,
    root: &Path,
    checkout: Option<&Checkout>,
) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
    let is_excluded = |path: &Path| {
        path.ends_with(".git") || exclude.matches(path.strip_prefix(root).unwrap_or(path))
    };
    let (mut paths, mut leaving) = (Vec::new(), Vec::new());
    let is_entered = |entry: &DirEntry| {
        let path = entry.path();
        let leaves = entry.path_is_symlink() && checkout.is_some_and(|it| it.is_left_by(path));
        let is_needed = !is_excluded(path) && (path.is_dir() || is_wanted(path));
        leaving.extend((leaves && is_needed).then(|| path.to_owned()));
        entry.depth() == 0 || !is_excluded(path) && !leaves
    };
    let is_read =
        |path: &Path| is_wanted(path) || checkout.is_some() && repository::is_foreign(path);
    let walk = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
    for entry in walk.filter_entry(is_entered) {
        match entry {
            Ok(entry) if entry.file_type().is_file() && is_read(entry.path()) => {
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
    Ok((paths, leaving))
}

pub(super) fn display(path: &Path) -> String {
    let shortened = path.strip_prefix(".").ok().filter(|rest| !rest.as_os_str().is_empty());
    shortened.unwrap_or(path).display().to_string()
}

fn is_wanted(path: &Path) -> bool {
    FileRole::of(path) != FileRole::Other
}

fn is_stray_link(path: &Path) -> bool {
    path.is_symlink() && !path.exists() && !is_wanted(path)
}
