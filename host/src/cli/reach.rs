//! `exportgate reach`

use std::collections::BTreeMap;
use std::net::IpAddr;

use anyhow::{Context, Result};
use clap::Args;
use exportgate_core::{Caller, Port, ServiceName};

use super::Answer;
use crate::input::InputArgs;
use crate::output::style::{BAD, GOOD, PLACE, PLAIN, paint};
use crate::output::{Cell, Console, Format, Table};

/// Ask whether one call may go through, and why
#[derive(Debug, Args)]
#[command(after_help = "\
What you leave out is unknown, and meets no condition. The exit status is 1 for a refusal.

Examples:
  exportgate reach --from web --to shop/cart -f gitops/
  exportgate reach --from web/frontend@west --to shop/cart@east --port https -f gitops/
  exportgate reach --from ops --to shop/cart --from-address 203.0.113.9 -f gitops/")]
pub(super) struct Reach {
    /// The caller; with several clusters and none given, its cluster is unknown
    #[arg(long, value_name = "NAMESPACE[/ACCOUNT][@CLUSTER]")]
    from: Caller,

    /// The Service; without a cluster, any copy of it
    #[arg(long, value_name = "NAMESPACE/NAME[@CLUSTER]")]
    to: ServiceName,

    /// The Service port, by number or by name
    #[arg(long)]
    port: Option<Port>,

    /// The source address
    #[arg(long, value_name = "IP")]
    from_address: Option<IpAddr>,

    /// The destination address
    #[arg(long, value_name = "IP")]
    to_address: Option<IpAddr>,

    /// All labels of the calling pod
    #[arg(long, value_name = "KEY=VALUE,…", value_parser = labels)]
    from_labels: Option<BTreeMap<String, String>>,

    /// All labels of the serving pod
    #[arg(long, value_name = "KEY=VALUE,…", value_parser = labels)]
    to_labels: Option<BTreeMap<String, String>>,

    /// The format of the output
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,

    #[command(flatten)]
    input: InputArgs,
}

fn labels(text: &str) -> Result<BTreeMap<String, String>> {
    let pairs = text.split(',').filter(|pair| !pair.trim().is_empty()).map(|pair| {
        let (key, value) = pair.split_once('=').context("write each label as KEY=VALUE")?;
        Ok((key.trim().to_owned(), value.trim().to_owned()))
    });
    pairs.collect()
}

impl Reach {
    pub(super) fn run(self, console: &mut Console) -> Result<Answer> {
        let mut call = exportgate_core::Reach::new(self.from, self.to);
        call.port = self.port;
        (call.from_address, call.to_address) = (self.from_address, self.to_address);
        (call.from_labels, call.to_labels) = (self.from_labels, self.to_labels);
        let verdict = self.input.fleet(console)?.reach(&call)?;
        console.answer(self.output, &verdict, |out| {
            let word = if verdict.allowed {
                paint(GOOD, "allowed")
            } else {
                format!("{} ({})", paint(BAD, "denied"), verdict.reason)
            };
            writeln!(out, "{word}: {}", verdict.message)?;
            let mut table = Table::default();
            for rule in &verdict.because {
                table.row([Cell::new(PLAIN, &rule.message), Cell::new(PLACE, &rule.place)]);
            }
            table.write(out, 2)
        })?;
        Ok(verdict.allowed.into())
    }
}
