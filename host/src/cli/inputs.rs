//! `exportgate inputs`

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use clap::Args;
use exportgate_core::repository::{ClusterInput, NotRendered};
use exportgate_core::{Input, Options, Source};
use serde::Serialize;

use super::Answer;
use crate::input::{InputArgs, Rendered};
use crate::output::gaps::heading;
use crate::output::style::{FAINT, PLACE, PLAIN, STRONG, WARNING, paint};
use crate::output::{Cell, Console, Format, Table, counted};

/// Show what was understood of the input, and what was left out
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  exportgate inputs -f .
  exportgate inputs -f . --fetch -o json")]
pub(super) struct Inputs {
    /// The format of the output
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,

    #[command(flatten)]
    input: InputArgs,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Understood {
    clusters: Vec<ClusterInput>,
    /// The files that are read as they stand.
    files: Vec<File>,
    rendered: Vec<Rendered>,
    not_rendered: Vec<NotRendered>,
    /// The files that have no kind that exportgate reads.
    passed_over: Vec<String>,
}

#[derive(Serialize)]
struct File {
    file: Arc<str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cluster: Option<Arc<str>>,
}

impl Inputs {
    pub(super) fn run(self, console: &mut Console) -> Result<Answer> {
        let manifests = self.input.read(console)?;
        let files = manifests.sources().iter().filter(|source| source.is_file());
        let (read, others): (Vec<&Source>, Vec<_>) =
            files.partition(|it| Input::new(Options::default()).read(it));
        let files = read
            .iter()
            .map(|it| File { file: it.name.clone(), cluster: it.cluster.clone() })
            .collect();
        let account = manifests.account().clone();
        let mut passed_over = account.passed_over;
        passed_over.extend(others.iter().map(|source| source.name.to_string()));
        passed_over.sort();
        let clusters = manifests.into_fleet(console)?.cluster_inputs();
        let (rendered, not_rendered) = (account.rendered, account.not_rendered);
        let understood = Understood { clusters, files, rendered, not_rendered, passed_over };
        console.answer(self.output, &understood, |out| understood.write(out))?;
        Ok(Answer::Yes)
    }
}

impl Understood {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let is_alone = self.clusters.len() == 1;
        for ClusterInput { settings, services, export_mesh, mesh_config, .. } in &self.clusters {
            let (name, services) = (paint(STRONG, &settings.name), counted(*services, "Service"));
            let mut table = Table::default();
            table.line(format!(
                "{name}: {services}; profile {}, since {}",
                settings.profile, settings.profile_reason
            ));
            for (kind, place) in [("the ExportMesh", export_mesh), ("the MeshConfig", mesh_config)]
            {
                if let Some(place) = place {
                    table.hanging(0, Cell::new(PLAIN, format_args!("{kind} is at {place}")));
                }
            }
            self.add_parts(&mut table, |cluster| {
                cluster.map_or(is_alone, |it| *it == *settings.name)
            });
            table.line("");
            table.write(out, 2)?;
        }
        let mut shared = Table::default();
        shared.line(paint(STRONG, "In every cluster"));
        if !is_alone && self.add_parts(&mut shared, |cluster| cluster.is_none()) {
            shared.line("");
            shared.write(out, 2)?;
        }
        self.write_gaps(out)?;
        let summary = format!(
            "passed over {} with no kind that exportgate reads; `-v` lists them",
            counted(self.passed_over.len(), "file")
        );
        if self.passed_over.is_empty() {
            Ok(())
        } else {
            writeln!(out, "{}", paint(FAINT, summary))
        }
    }

    /// Adds the parts and the files whose cluster `is_wanted`, and says whether there are any.
    fn add_parts(&self, table: &mut Table, is_wanted: impl Fn(Option<&str>) -> bool) -> bool {
        let parts: Vec<_> =
            self.rendered.iter().filter(|it| is_wanted(it.cluster.as_deref())).collect();
        for part in &parts {
            table.row([
                Cell::new(PLAIN, format_args!("{} {}", part.kind, part.name)),
                Cell::new(
                    PLAIN,
                    format_args!(
                        "{}, {}",
                        counted(part.objects, "object"),
                        counted(part.services, "Service")
                    ),
                ),
                Cell::new(FAINT, part.from.join("; ")),
            ]);
        }
        let mut by_folder = BTreeMap::<_, Vec<_>>::new();
        for File { file, .. } in self.files.iter().filter(|it| is_wanted(it.cluster.as_deref())) {
            by_folder
                .entry(Path::new(&**file).parent().unwrap_or(Path::new("")))
                .or_default()
                .push(file);
        }
        for (folder, files) in &by_folder {
            let name = match files.as_slice() {
                [only] => format!("file {only}"),
                _ => format!(
                    "{} files in {}",
                    files.len(),
                    if folder.as_os_str().is_empty() { Path::new(".") } else { folder }.display()
                ),
            };
            table.row([Cell::new(PLAIN, name), Cell::new(FAINT, "as written")]);
        }
        !parts.is_empty() || !by_folder.is_empty()
    }

    fn write_gaps(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut by_cause = BTreeMap::<_, BTreeMap<_, Vec<&str>>>::new();
        for part in &self.not_rendered {
            let clusters = by_cause
                .entry(part.cause)
                .or_default()
                .entry((part.title(), &part.place, &part.reason))
                .or_default();
            clusters.extend(part.cluster.as_deref());
        }
        for (cause, parts) in by_cause {
            let mut table = Table::default();
            table.line(paint(
                WARNING,
                format_args!("Left out: {} ({})", heading(cause), parts.len()),
            ));
            for ((title, place, reason), clusters) in parts {
                let clusters = if clusters.is_empty() {
                    String::new()
                } else {
                    format!(" in {}", clusters.join(", "))
                };
                table.row([
                    Cell::new(PLAIN, format_args!("{title}{clusters}")),
                    Cell::new(PLACE, place),
                ]);
                table.hanging(0, Cell::new(FAINT, format_args!("  {reason}")));
            }
            table.line("");
            table.write(out, 2)?;
        }
        Ok(())
    }
}
