//! `kubectl` and `helm`, run as one user of one cluster.

use std::io::{Seek, Write};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::tool;

/// One user of one cluster.
#[derive(Clone, Debug)]
pub struct Client {
    /// A kubeconfig whose only context is `test`.
    pub kubeconfig: PathBuf,
}

impl Client {
    /// Runs `kubectl`.
    pub fn kubectl(&self, arguments: &[&str]) -> Result<Outcome> {
        self.kubectl_with(arguments, "")
    }

    /// Runs `kubectl` with text on its standard input.
    pub fn kubectl_with(&self, arguments: &[&str], input: &str) -> Result<Outcome> {
        Outcome::of(self.command("kubectl")?.args(arguments), input)
    }

    /// Runs `kubectl apply` on manifests.
    pub fn apply(&self, manifests: &str) -> Result<Outcome> {
        self.kubectl_with(&["apply", "--filename=-"], manifests)
    }

    /// What `kubectl get` finds.
    pub fn get(&self, arguments: &[&str]) -> Result<Value> {
        let printed = self.kubectl(&[&["get", "--output=json"], arguments].concat())?.ok()?;
        Ok(serde_json::from_str(&printed)?)
    }

    /// Runs `helm` in the root of the checkout.
    pub fn helm(&self, arguments: &[&str]) -> Result<Outcome> {
        Outcome::of(self.command("helm")?.args(arguments), "")
    }

    /// A tool that knows only this cluster, and leaves nothing in the home folder.
    pub fn command(&self, name: &str) -> Result<Command> {
        let home = self.kubeconfig.with_file_name("home");
        let mut command = tool(name)?;
        command.current_dir(crate::checkout()).env("KUBECONFIG", &self.kubeconfig);
        command.env("KUBECACHEDIR", &home).env("HOME", &home);
        Ok(command)
    }
}

/// How a command ended.
#[derive(Clone, Debug)]
#[must_use = "the command may have failed"]
pub struct Outcome {
    /// Its exit status, unless a signal ended it.
    pub code: Option<i32>,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error, where `kubectl` puts refusals and warnings.
    pub stderr: String,
}

impl Outcome {
    /// Runs `command` to its end, with `input` on its standard input.
    pub fn of(command: &mut Command, input: &str) -> Result<Self> {
        let mut file = tempfile::tempfile()?;
        file.write_all(input.as_bytes())?;
        file.rewind()?;
        let output = command.stdin(file).output();
        let output = output.with_context(|| format!("cannot run {command:?}"))?;
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let (stdout, stderr) = (text(&output.stdout), text(&output.stderr));
        Ok(Self { code: output.status.code(), stdout, stderr })
    }

    /// Its standard output, provided that it succeeded.
    pub fn ok(self) -> Result<String> {
        ensure!(self.code == Some(0), "the command failed:\n{}{}", self.stdout, self.stderr);
        Ok(self.stdout)
    }

    /// Its standard error, provided that it failed.
    pub fn refused(self) -> Result<String> {
        ensure!(self.code != Some(0), "the command succeeded:\n{}{}", self.stdout, self.stderr);
        Ok(self.stderr)
    }
}
