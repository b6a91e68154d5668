//! A temporary folder with the files of one build. kustomize and Helm see nothing else.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::gap::{Gap, Result};
use super::program::Program;

#[derive(Debug)]
pub(super) struct Stage {
    folder: TempDir,
}

impl Stage {
    pub(super) fn new() -> Result<Self> {
        Ok(Self { folder: tempfile::tempdir()? })
    }

    /// `path` must come from a tree's `resolve`, or be exportgate's own.
    pub(super) fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> Result<()> {
        let file = self.folder.path().join(path);
        file.parent().map_or(Ok(()), fs::create_dir_all)?;
        Ok(fs::write(file, content)?)
    }

    /// Runs a program in one of its folders. A complaint gets its paths from the top of the stage.
    pub(super) fn run(
        &self,
        program: &Program,
        folder: &Path,
        arguments: &[&str],
    ) -> Result<String> {
        let top: PathBuf = self.folder.path().canonicalize()?;
        program.run(&top.join(folder), arguments).map_err(|gap| {
            let top = top.display();
            let reason = gap.reason.replace(&format!("{top}/"), "").replace(&top.to_string(), ".");
            Gap { reason, ..gap }
        })
    }

    pub(super) fn into_folder(self) -> TempDir {
        self.folder
    }
}
