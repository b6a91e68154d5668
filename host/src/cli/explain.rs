//! `exportgate explain`

use anyhow::Result;
use clap::Args;
use exportgate_core::ServiceName;
use serde_json::json;

use super::Answer;
use crate::input::{InputArgs, NetworkNeed};
use crate::output::{Console, Format, explanation};

/// Show how one Service's decision came about, with the file and line of each step
#[derive(Debug, Args)]
#[command(after_help = "\
Each field is shown from its default down to the most specific level that sets it, which wins.
Guardrails then cut what was won.

Examples:
  exportgate explain shop/cart -f gitops/
  exportgate explain payments/ledger@east -f gitops/ -o json")]
pub(super) struct Explain {
    /// The Service; without a cluster, every copy of it
    #[arg(value_name = "NAMESPACE/NAME[@CLUSTER]")]
    service: ServiceName,

    /// The format of the output
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,

    #[command(flatten)]
    input: InputArgs,
}

impl Explain {
    pub(super) fn run(self, console: &mut Console) -> Result<Answer> {
        let copies = self.input.fleet_with(NetworkNeed::Routes, console)?.explain(&self.service)?;
        console.answer(self.output, &json!({"services": copies}), |out| {
            for (index, copy) in copies.iter().enumerate() {
                if index > 0 {
                    writeln!(out, "\n{:─<80}\n", "")?;
                }
                explanation::write(out, copy, &console.diagnostics)?;
            }
            Ok(())
        })?;
        Ok(Answer::Yes)
    }
}
