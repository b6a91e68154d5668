//! `exportgate render`: one file for each target.

mod istio;
mod kubernetes;

use anyhow::Result;
use clap::{Args, ValueEnum};
use exportgate_core::{Fleet, Source};
use serde_json::{Value, json};

use super::Answer;
use crate::input::InputArgs;
use crate::output::{Console, Format};

/// Print what makes the decisions take effect in one cluster
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  exportgate render --target kubernetes -f gitops/ --cluster east | kubectl apply -f -
  exportgate render --target kubernetes -f gitops/ --cluster east --plan
  helm template chart/ | exportgate render --target kubernetes -f policies/ -f - --only-stdin
  exportgate render --target istio -f gitops/ --cluster east")]
pub(super) struct Render {
    /// What to render for
    #[arg(long, value_enum)]
    target: Target,

    /// The cluster to render; needed where the input has several
    #[arg(long)]
    cluster: Option<String>,

    /// Print only the changes
    #[arg(long)]
    plan: bool,

    /// The format of the output; as text it is YAML
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,

    #[command(flatten)]
    kubernetes: kubernetes::Flags,

    #[command(flatten)]
    input: InputArgs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Target {
    /// The input, with managed ServiceExports, labels and annotations brought up to date
    Kubernetes,
    /// The MeshConfig, with `serviceSettings` that keep unexported Services in their cluster
    Istio,
}

/// What every target works from.
#[derive(Debug)]
struct Job<'a> {
    fleet: &'a Fleet,
    /// What `fleet` was read from.
    sources: &'a [Source],
    cluster: Option<&'a str>,
    plan: bool,
    output: Format,
    console: &'a Console,
}

impl Render {
    pub(super) fn run(self, console: &mut Console) -> Result<Answer> {
        let manifests = self.input.read(console)?;
        let sources = &manifests.sources().to_vec();
        let fleet = &manifests.into_fleet(console)?;
        let Self { plan, output, .. } = self;
        let job = Job { fleet, sources, cluster: self.cluster.as_deref(), plan, output, console };
        match self.target {
            Target::Kubernetes => kubernetes::render(&job, &self.kubernetes),
            Target::Istio => istio::render(&job),
        }?;
        Ok(Answer::Yes)
    }
}

impl Job<'_> {
    /// Prints manifests in a form that `kubectl apply` takes.
    fn print(&self, manifests: &[Value]) -> Result<()> {
        match self.output {
            Format::Text | Format::Yaml => self.console.yaml_documents(manifests),
            Format::Json => {
                self.console.json(&json!({"apiVersion": "v1", "kind": "List", "items": manifests}))
            }
        }
    }
}
