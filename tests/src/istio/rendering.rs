//! exportgate, run against all clusters of a mesh.

use anyhow::{Context, Result};
use exportgate_core::{Decision, Decisions, Finding};
use serde::Deserialize;

use super::Mesh;
use crate::kubernetes::Outcome;

impl Mesh {
    /// Runs a command line whose arguments have no spaces, with a `--context` for each cluster.
    pub fn exportgate(&self, line: &str) -> Result<Outcome> {
        Outcome::of(crate::exportgate().args(line.split(' ')).args(self.context_flags()?), "")
    }

    /// The decisions on the Services of these namespaces.
    pub fn decide(&self, namespaces: &[&str]) -> Result<Vec<Decision>> {
        let Decisions { mut services, .. } =
            serde_json::from_str(&self.exportgate("decide -o json")?.ok()?)?;
        services
            .retain(|it| namespaces.contains(&&*it.namespace) && !it.name.starts_with("marker-"));
        Ok(services)
    }

    /// What `check` finds.
    pub fn check(&self) -> Result<Vec<Finding>> {
        #[derive(Deserialize)]
        struct Report {
            findings: Vec<Finding>,
        }
        let Outcome { stdout, stderr, .. } = self.exportgate("check -o json")?;
        Ok(serde_json::from_str::<Report>(&stdout).context(stderr)?.findings)
    }

    /// Renders each cluster's Services and each primary's Istio objects, and applies them with
    /// `kubectl`. Returns what `render` said on standard error.
    pub fn apply_rendered(&self) -> Result<String> {
        let mut warnings = String::new();
        for cluster in &self.clusters {
            let istio = cluster.istiod.as_ref().map(|_| "istio");
            for target in ["kubernetes --plan"].into_iter().chain(istio) {
                let outcome = self
                    .exportgate(&format!("render --cluster={} --target {target}", cluster.name))?;
                warnings.push_str(&outcome.stderr);
                let manifests = outcome.ok()?;
                if !manifests.is_empty() {
                    let apply = ["apply", "--server-side", "--force-conflicts", "--filename=-"];
                    cluster.server.admin().kubectl_with(&apply, &manifests)?.ok()?;
                }
            }
        }
        Ok(warnings)
    }
}
