//! `exportgate render --target kubernetes`

use std::io::{self, Write};

use anyhow::{Result, ensure};
use clap::Args;
use exportgate_core::{RenderedChange, Source};

use super::Job;
use crate::input::STDIN;
use crate::output::{Format, yaml};

#[derive(Debug, Args)]
#[command(next_help_heading = "Target kubernetes")]
#[group(id = "kubernetes")]
pub(super) struct Flags {
    /// Print only what came from `-f -`; the other input still decides
    #[arg(long)]
    only_stdin: bool,
}

pub(super) fn render(job: &Job<'_>, flags: &Flags) -> Result<()> {
    let is_wanted = |source: &&Source| !flags.only_stdin || &*source.name == STDIN;
    let sources = || job.sources.iter().filter(is_wanted);
    ensure!(!flags.only_stdin || sources().next().is_some(), "`--only-stdin` needs `-f -`");
    let rendering = job.fleet.render(job.cluster, sources())?;
    job.console.warn(&rendering.findings);
    match (job.plan, job.output) {
        (false, _) => job.print(&rendering.manifests),
        (true, Format::Text) => job.console.raw(|out| write_plan(out, &rendering.changes)),
        (true, Format::Json) => job.console.json(&rendering),
        (true, Format::Yaml) => job.console.yaml_documents([&rendering]),
    }
}

/// Each change as a comment, above the manifest that it leaves.
fn write_plan(out: &mut dyn Write, changes: &[RenderedChange]) -> io::Result<()> {
    for (index, RenderedChange { change, manifest, .. }) in changes.iter().enumerate() {
        writeln!(out, "{}# {change}", if index == 0 { "" } else { "---\n" })?;
        if let Some(manifest) = manifest {
            out.write_all(yaml(manifest)?.as_bytes())?;
        }
    }
    Ok(())
}
