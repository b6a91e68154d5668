//! `exportgate crds`

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::Answer;
use crate::output::{Console, Format};

/// Print the CustomResourceDefinitions of exportgate's kinds
#[derive(Debug, Args)]
#[command(after_help = "\
Example:
  exportgate crds | kubectl apply -f -")]
pub(super) struct Crds {
    /// The format of the output; as text it is YAML
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

impl Crds {
    pub(super) fn run(self, console: &Console) -> Result<Answer> {
        let crds = exportgate_core::crds();
        match self.output {
            Format::Text | Format::Yaml => console.yaml_documents(crds),
            Format::Json => {
                console.json(&json!({"apiVersion": "v1", "kind": "List", "items": crds}))
            }
        }?;
        Ok(Answer::Yes)
    }
}
