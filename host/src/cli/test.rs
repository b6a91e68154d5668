//! `exportgate test`

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use exportgate_core::api::Request;
use exportgate_core::{ExportTest, Source, TestReport};
use serde::{Deserialize, Serialize};

use super::{Answer, EngineChoice};
use crate::engine::Engine;
use crate::input::{ContextArgs, Contexts, Location, NetworkNeed, ReadingArgs};
use crate::output::style::{BAD, GOOD, PLACE, PLAIN, paint};
use crate::output::{Cell, Console, Diagnostics, Format, Table};

/// Run ExportTests
#[derive(Debug, Args)]
#[command(after_help = "\
A test's input is its `files`, and the other documents of its own file. The exit status is 1 if a
test fails, or if there is none.

Examples:
  exportgate test policies/
  exportgate test policies/three-clusters/test.yaml --engine wasm")]
pub(super) struct Test {
    /// Files and folders with ExportTests, or `-` for standard input
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,

    /// Which build of the core runs them
    #[arg(long, value_enum, default_value_t)]
    engine: EngineChoice,

    /// The format of the output
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,

    #[command(flatten)]
    live: ContextArgs,

    #[command(flatten)]
    reading: ReadingArgs,
}

#[derive(Deserialize, Serialize)]
struct Reports {
    tests: Vec<TestReport>,
}

impl Test {
    pub(super) fn run(self, console: &mut Console) -> Result<Answer> {
        console.shows_caveats = false;
        let engine = self.engine.compile(console)?;
        let contexts = &mut self.live.read(console)?;
        let mut tests = Vec::new();
        for source in self.sources()? {
            console.remember(std::slice::from_ref(&source));
            for (index, test) in ExportTest::find(&source)?.iter().enumerate() {
                tests.push(
                    self.run_one(&source, index, test, engine.as_ref(), contexts, console)
                        .with_context(|| format!("cannot run the tests of `{}`", source.name))?,
                );
            }
        }
        let reports = Reports { tests };
        console.answer(self.output, &reports, |out| {
            write(out, &reports.tests, &console.diagnostics)
        })?;
        let is_valid = !reports.tests.iter().any(|test| test.invalid_input);
        ensure!(is_valid, "the input has invalid objects");
        Ok((!reports.tests.is_empty() && reports.tests.iter().all(|test| test.passed)).into())
    }

    /// The files that may hold tests. Kustomizations are not built, since tests lie beside them.
    fn sources(&self) -> Result<Vec<Source>> {
        let mut files = self.reading.files();
        for path in &self.paths {
            if path.is_dir() {
                files.walk(path)?.iter().try_for_each(|file| files.add_file(file, None))?;
            } else {
                files.add(&Location { path: path.clone(), cluster: None }, &[])?;
            }
        }
        files.undecodable.into_iter().next().map_or(Ok(files.sources), |error| Err(error.into()))
    }

    fn run_one(
        &self,
        source: &Source,
        index: usize,
        test: &ExportTest,
        engine: Option<&Engine>,
        contexts: &mut Contexts,
        console: &mut Console,
    ) -> Result<TestReport> {
        let folder = Path::new(&*source.name).parent().unwrap_or(Path::new(""));
        let locations: Vec<_> =
            test.files().iter().map(|file| Location::within(folder, file)).collect();
        let mut manifests = self.reading.read(&locations, console)?;
        manifests.push(source.clone());
        if test.needs_pods() {
            manifests.need(NetworkNeed::CallsOfPods);
        } else if test.has_calls() {
            manifests.need(NetworkNeed::Calls);
        }
        contexts.lay_under(&mut manifests, console)?;
        let report = match engine {
            None => manifests.into_fleet(console).map(|fleet| test.run(&fleet)),
            Some(engine) => manifests.into_instance(engine, console).and_then(|mut instance| {
                let Reports { tests } = instance.ask(&Request::Test(source.clone()))?;
                tests.into_iter().nth(index).context("the engine did not run the test")
            }),
        };
        // Unreadable text stops the run, as it does every command. A test without input only fails.
        report.or_else(|error| match error.downcast_ref::<exportgate_core::Error>() {
            Some(refusal) if refusal.findings.is_empty() => Ok(test.failed_by(refusal)),
            _ => Err(error),
        })
    }
}

fn write(out: &mut dyn Write, tests: &[TestReport], diagnostics: &Diagnostics) -> io::Result<()> {
    if tests.is_empty() {
        return writeln!(out, "{}", paint(BAD, "no ExportTest was found"));
    }
    let mut table = Table::default();
    for test in tests {
        let outcome = if test.passed { Cell::new(GOOD, "ok") } else { Cell::new(BAD, "FAILED") };
        table.row([outcome, Cell::new(PLAIN, &test.name), Cell::new(PLACE, &test.place)]);
    }
    table.line("");
    table.write(out, 0)?;
    for failure in tests.iter().flat_map(|test| &test.failures) {
        diagnostics.write_failure(out, failure)?;
    }
    let failed = tests.iter().filter(|test| !test.passed).count();
    let summary = format!("{} passed, {failed} failed", tests.len() - failed);
    writeln!(out, "{}", paint(if failed == 0 { GOOD } else { BAD }, summary))
}
