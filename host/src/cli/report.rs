//! `exportgate report`

use anyhow::Result;
use clap::{Args, ValueEnum};
use exportgate_core::report::{Selection, Via};

use super::Answer;
use crate::input::{InputArgs, NetworkNeed};
use crate::output::{Console, report, spreadsheet};

/// Show what is open beyond its namespace and its cluster, and who approved it
#[derive(Debug, Args)]
#[command(after_help = "\
There is a row for each way in which a Service is, or is meant to be, open. It is unintended if
policy neither gives nor permits it, and in effect if the objects as they stand bring it about.

Examples:
  exportgate report -f gitops/
  exportgate report --context east=prod-east --public --unintended
  exportgate report -f gitops/ -o csv > exposure.csv")]
pub(super) struct Report {
    /// Show only this cluster
    #[arg(long)]
    cluster: Option<String>,

    /// Show only this namespace
    #[arg(long, value_name = "NAMESPACE")]
    in_namespace: Option<String>,

    /// Show only these ways: Export, Visibility, NodePort, InternalLoadBalancer,
    /// ExternalLoadBalancer, ExternalIPs, Ingress or Route
    #[arg(long, value_name = "WAY", value_delimiter = ',')]
    via: Vec<Via>,

    /// Show only what policy neither gives nor permits
    #[arg(long)]
    unintended: bool,

    /// Show only what may be open to the internet
    #[arg(long)]
    public: bool,

    /// Name each Service of many that inherit the same, and spell out long lists
    #[arg(long)]
    wide: bool,

    /// The format of the output
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,

    #[command(flatten)]
    input: InputArgs,
}

#[derive(Clone, Copy, Debug, Default, ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Yaml,
    Csv,
    Markdown,
}

impl Report {
    pub(super) fn run(self, console: &mut Console) -> Result<Answer> {
        let mut selection = Selection::default();
        (selection.cluster, selection.namespace) = (self.cluster, self.in_namespace);
        (selection.via, selection.unintended, selection.public) =
            (self.via, self.unintended, self.public);
        let fleet = self.input.fleet_with(NetworkNeed::Exposure, console)?;
        let answer = fleet.report(&selection)?;
        fleet.assumptions().iter().for_each(|assumption| console.caution(assumption));
        match self.output {
            Format::Text => console.text(|out| report::write_text(out, &answer, self.wide)),
            Format::Json => console.json(&answer),
            Format::Yaml => console.yaml_documents([&answer]),
            Format::Markdown => console.raw(|out| report::write_markdown(out, &answer, self.wide)),
            Format::Csv => {
                report::not_checked(&answer).inspect(|line| console.caution(line));
                console.raw(|out| spreadsheet::write(out, &answer))
            }
        }?;
        Ok(Answer::Yes)
    }
}
