//! Runs the user's own `kustomize`, `helm` and `git`.

use std::fs::File;
use std::io::{ErrorKind, Read, Seek};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use wait_timeout::ChildExt;

use super::gap::{Gap, Result};

/// A template can loop for ever, or print without end.
const MAX_TIME: Duration = Duration::from_mins(3);
const MAX_OUTPUT: u64 = 256 << 20;

#[derive(Debug)]
pub(super) struct Program {
    /// The commands that can do its work, the best first.
    commands: &'static [&'static [&'static str]],
    if_missing: &'static str,
}

pub(super) const KUSTOMIZE: Program = Program {
    commands: &[&["kustomize", "build"], &["kubectl", "kustomize"]],
    if_missing: "neither `kustomize` nor `kubectl` is installed: get one from https://kubectl.docs.kubernetes.io/installation/",
};
pub(super) const HELM: Program = Program {
    commands: &[&["helm"]],
    if_missing: "`helm` is not installed: get it from https://helm.sh/docs/intro/install/",
};
pub(super) const GIT: Program = Program {
    commands: &[&["git"]],
    if_missing: "`git` is not installed: get it from https://git-scm.com/downloads",
};

impl Program {
    /// What it prints when it runs in `folder`.
    pub(super) fn run(&self, folder: &Path, arguments: &[&str]) -> Result<String> {
        for (program, verb) in self.commands.iter().filter_map(|words| words.split_first()) {
            let title = [&[*program], verb].concat().join(" ");
            let (mut output, mut complaint) = (tempfile::tempfile()?, tempfile::tempfile()?);
            let mut command = Command::new(program);
            command.args(verb).args(arguments).current_dir(folder).stdin(Stdio::null());
            command.stdout(output.try_clone()?).stderr(complaint.try_clone()?);
            // No plugin runs, nobody is asked for a password, and no URL leads to this disk.
            command.env("HELM_NO_PLUGINS", "1").env("HELM_PLUGINS", "/dev/null/none");
            command.env("GIT_TERMINAL_PROMPT", "0").env("GIT_ALLOW_PROTOCOL", "https:http:ssh:git");
            // A git hook gets these, and they would turn git to the user's own repository.
            for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
                command.env_remove(name);
            }
            let mut child = match command.spawn() {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                child => {
                    child.map_err(|error| Gap::failed(format!("cannot run `{title}`: {error}")))?
                }
            };
            let Some(status) = child.wait_timeout(MAX_TIME)? else {
                child.kill().and_then(|()| child.wait())?;
                return Err(Gap::failed(format!(
                    "`{title}` took more than {} s",
                    MAX_TIME.as_secs()
                )));
            };
            if status.success() {
                return text_of(&mut output, &title);
            }
            let complaint = text_of(&mut complaint, &title)?;
            let lines = complaint.lines().filter(|line| !is_remark(line));
            let words: Vec<_> = lines.flat_map(str::split_whitespace).collect();
            return Err(Gap::failed(format!("`{title}` failed: {}", words.join(" "))));
        }
        Err(Gap::failed(self.if_missing))
    }
}

/// Deprecations, and advice on flags that exportgate does not have.
fn is_remark(line: &str) -> bool {
    line.starts_with("# Warning") || line.starts_with("Use --debug")
}

fn text_of(file: &mut File, title: &str) -> Result<String> {
    if file.metadata()?.len() > MAX_OUTPUT {
        return Err(Gap::failed(format!("`{title}` printed more than {} MiB", MAX_OUTPUT >> 20)));
    }
    let mut bytes = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut bytes))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
