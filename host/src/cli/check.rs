//! `exportgate check`

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};
use exportgate_core::repository::Cause;
use exportgate_core::{Code, Finding, Severity};

use super::Answer;
use crate::input::{InputArgs, NetworkNeed};
use crate::output::style::{BAD, GOOD, WARNING, paint};
use crate::output::{Console, Diagnostics, annotations, counted};

/// Report where objects depart from policy
#[derive(Debug, Args)]
#[command(after_help = "\
The exit status is 1 if there are errors.

Examples:
  exportgate check -f gitops/
  exportgate check -f gitops/ --baseline main/gitops --deny route-broken
  helm template shop ./chart | exportgate check -f - -f policies/ -n shop
  exportgate check -f gitops/ -o github --fail-on warning --ignore not-applied")]
pub(super) struct Check {
    /// The least grave finding that fails the check
    #[arg(long, value_enum, value_name = "SEVERITY", default_value_t)]
    fail_on: FailOn,

    /// Leave out the findings with this code; repeatable
    #[arg(long, value_name = "CODE", value_delimiter = ',', value_parser = code(), hide_possible_values = true)]
    ignore: Vec<Code>,

    /// Make the warnings with this code errors; repeatable
    #[arg(long, value_name = "CODE", value_delimiter = ',', value_parser = code(), hide_possible_values = true)]
    deny: Vec<Code>,

    /// An older input, in the forms that `-f` takes: the findings that it has too do not fail; repeatable
    #[arg(long, value_name = "[CLUSTER=]PATH")]
    baseline: Vec<PathBuf>,

    /// The format of the output
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,

    #[command(flatten)]
    input: InputArgs,
}

#[derive(Clone, Copy, Debug, Default, ValueEnum)]
enum FailOn {
    #[default]
    Error,
    Warning,
}

#[derive(Clone, Copy, Debug, Default, ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Yaml,
    Sarif,
    Github,
}

fn code() -> impl TypedValueParser<Value = Code> {
    PossibleValuesParser::new(Code::ALL.iter().map(ToString::to_string))
        .try_map(|code| serde_json::from_value(code.into()))
}

impl Check {
    pub(super) fn run(self, console: &mut Console) -> Result<Answer> {
        console.shows_caveats = false;
        if let Some(code) = self.deny.iter().find(|code| self.ignore.contains(code)) {
            bail!("`{code}` is given to both `--deny` and `--ignore`");
        }
        let (input, older) =
            self.input.read_beside(&self.baseline, NetworkNeed::Policies, console)?;
        let fleet = input.into_fleet(console)?;
        let older = older
            .map(|it| it.into_fleet(console))
            .transpose()
            .context("cannot read the baseline")?;
        if !self.ignore.contains(&Code::NotApplied) {
            fleet.assumptions().iter().for_each(|assumption| console.caution(assumption));
        }
        let mut checked = fleet.check_against(older.as_ref());
        for findings in [&mut checked.findings, &mut checked.baseline] {
            findings.retain(|finding| !self.ignore.contains(&finding.code));
            for finding in findings.iter_mut().filter(|it| self.deny.contains(&it.code)) {
                finding.severity = Severity::Error;
            }
        }
        let least = match self.fail_on {
            FailOn::Error => Severity::Error,
            FailOn::Warning => Severity::Warning,
        };
        // People have read of the parts that lie elsewhere, and there may be a hundred of them.
        let is_told = |it: &&Finding| {
            it.code == Code::NotRendered
                && it.severity < least
                && *it.entries != [Cause::Failed.to_string().into()]
        };
        let shown: Vec<_> = checked.findings.iter().filter(|it| !is_told(it)).cloned().collect();
        match self.output {
            Format::Text => {
                console.text(|out| write(out, &shown, &checked.baseline, &console.diagnostics))
            }
            Format::Json => console.json(&checked),
            Format::Yaml => console.yaml_documents([&checked]),
            Format::Sarif => {
                console.json(&annotations::sarif(&checked.findings, &checked.baseline))
            }
            Format::Github => console.raw(|out| annotations::write_github(out, &shown)),
        }?;
        Ok(checked.findings.iter().all(|finding| finding.severity < least).into())
    }
}

fn write(
    out: &mut dyn Write,
    findings: &[Finding],
    baseline: &[Finding],
    diagnostics: &Diagnostics,
) -> io::Result<()> {
    diagnostics.write_findings(out, findings)?;
    let count =
        |severity| Diagnostics::grouped(findings).filter(|(f, _)| f.severity == severity).count();
    let (errors, warnings) = (count(Severity::Error), count(Severity::Warning));
    let style = match (errors, warnings) {
        (0, 0) => GOOD,
        (0, _) => WARNING,
        _ => BAD,
    };
    let summary = format!("{}, {}", counted(errors, "error"), counted(warnings, "warning"));
    let known = match Diagnostics::grouped(baseline).count() {
        0 => String::new(),
        count => format!("; the baseline has {} too", counted(count, "more finding")),
    };
    writeln!(out, "{}{known}", paint(style, summary))
}
