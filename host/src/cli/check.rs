//! `exportgate check`

use std::io::{self, Write};

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};
use exportgate_core::{Code, Finding, Severity};
use serde::Serialize;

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
  helm template shop ./chart | exportgate check -f - -f policies/ -n shop
  exportgate check -f gitops/ -o github --fail-on warning --ignore not-applied")]
pub(super) struct Check {
    /// The least grave finding that fails the check
    #[arg(long, value_enum, value_name = "SEVERITY", default_value_t)]
    fail_on: FailOn,

    /// Leave out the findings with this code; repeatable
    #[arg(long, value_name = "CODE", value_delimiter = ',', value_parser = code(), hide_possible_values = true)]
    ignore: Vec<Code>,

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

#[derive(Serialize)]
struct Report<'a> {
    findings: &'a [Finding],
}

impl Check {
    pub(super) fn run(self, console: &mut Console) -> Result<Answer> {
        console.shows_caveats = false;
        let fleet = self.input.fleet_with(NetworkNeed::Policies, console)?;
        if !self.ignore.contains(&Code::NotApplied) {
            fleet.assumptions().iter().for_each(|assumption| console.caution(assumption));
        }
        let mut findings = fleet.check();
        findings.retain(|finding| !self.ignore.contains(&finding.code));
        match self.output {
            Format::Text => console.text(|out| write(out, &findings, &console.diagnostics)),
            Format::Json => console.json(&Report { findings: &findings }),
            Format::Yaml => console.yaml_documents([Report { findings: &findings }]),
            Format::Sarif => console.json(&annotations::sarif(&findings)),
            Format::Github => console.raw(|out| annotations::write_github(out, &findings)),
        }?;
        let least = match self.fail_on {
            FailOn::Error => Severity::Error,
            FailOn::Warning => Severity::Warning,
        };
        Ok(findings.iter().all(|finding| finding.severity < least).into())
    }
}

fn write(out: &mut dyn Write, findings: &[Finding], diagnostics: &Diagnostics) -> io::Result<()> {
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
    writeln!(out, "{}", paint(style, summary))
}
