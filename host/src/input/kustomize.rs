//! `--raw`: builds a kustomization where it lies, with whatever it refers to.

use std::io::ErrorKind;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use exportgate_core::layout::KUSTOMIZATIONS;

pub(super) fn is_in(folder: &Path) -> bool {
    KUSTOMIZATIONS.iter().any(|name| folder.join(name).is_file())
}

/// The folder of `file`, if that is a kustomization.
pub(super) fn folder_of(file: &Path) -> Option<&Path> {
    let folder =
        file.parent().filter(|_| KUSTOMIZATIONS.iter().any(|name| file.ends_with(name)))?;
    file.is_file().then(|| if folder.as_os_str().is_empty() { Path::new(".") } else { folder })
}

pub(super) fn build(folder: &Path) -> Result<Vec<u8>> {
    let shown = folder.display();
    for (program, verb) in [("kustomize", "build"), ("kubectl", "kustomize")] {
        // As an argument, the folder's name could pass for a flag or a remote repository.
        let mut command = Command::new(program);
        let output =
            match command.args([verb, "."]).current_dir(folder).stdin(Stdio::null()).output() {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                output => output.with_context(|| format!("cannot run `{program}`"))?,
            };
        let complaint = String::from_utf8_lossy(&output.stderr);
        let complaint = complaint.split_whitespace().collect::<Vec<_>>().join(" ");
        ensure!(output.status.success(), "`{program} {verb}` failed in `{shown}`: {complaint}");
        return Ok(output.stdout);
    }
    bail!("`{shown}` holds a kustomization, but neither `kustomize` nor `kubectl` is installed")
}
