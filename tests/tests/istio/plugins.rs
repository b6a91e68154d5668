//! The rendered WasmPlugins in a cluster, with the module that the binary carries.

use std::fs;

use anyhow::{Result, ensure};
use exportgate_tests::daemon::eventually;
use exportgate_tests::envoy::Pki;
use exportgate_tests::exportgate;
use exportgate_tests::istio::Proxy;
use serde_json::{Value, json};

use crate::listeners::{Chain, Configuration};
use crate::manifests::export_mesh;
use crate::stage::Stage;

/// Certificates, and beside them the filter as `plugin.wasm`.
pub(crate) fn files(names: &[&str]) -> Result<Pki> {
    let pki = Pki::new(names)?;
    fs::write(pki.file("plugin.wasm"), exportgate().args(["module", "filter"]).output()?.stdout)?;
    Ok(pki)
}

/// As Istio's chart has it, with metrics, and with a trust domain for each cluster.
pub(crate) fn usual_settings() -> Value {
    let aliases = ["east.example", "west.example"];
    json!({"defaultProviders": {"metrics": ["prometheus"]}, "trustDomainAliases": aliases})
}

/// An ExportMesh of `east` and `west`, with more fields in `filter` and in each cluster.
pub(crate) fn mesh_with_filter(
    pki: &Pki,
    profile: &str,
    filter: &Value,
    more: &[Value; 2],
) -> Value {
    let mut filter = filter.clone();
    if filter.get("url").is_none() {
        filter["url"] = format!("file://{}", pki.file("plugin.wasm").display()).into();
    }
    let mut clusters = more.clone();
    for (cluster, name) in clusters.iter_mut().zip(["east", "west"]) {
        cluster["name"] = name.into();
        cluster["trustDomains"] = json!([format!("{name}.example")]);
    }
    export_mesh(&json!({"profile": profile, "filter": filter, "clusters": clusters}))
}

/// The SPIFFE ID of `NAMESPACE@CLUSTER`.
pub(crate) fn identity(caller: &str) -> String {
    let (namespace, cluster) = caller.split_once('@').unwrap();
    format!("spiffe://{cluster}.example/ns/{namespace}/sa/default")
}

impl Stage {
    /// Applies what `render --target istio` prints for `east`, and returns its warnings.
    pub(crate) fn apply_plugins(&self) -> Result<String> {
        let outcome = self.exportgate("render --target=istio --cluster=east")?;
        let warnings = outcome.stderr.clone();
        let apply = ["apply", "--server-side", "--filename=-"];
        self.clusters[0].server.admin().kubectl_with(&apply, &outcome.ok()?)?.ok()?;
        Ok(warnings)
    }

    /// A proxy's configuration, once it has `words` and each chain has the plugins that it should.
    pub(crate) fn await_chains(
        &self,
        proxy: &Proxy,
        words: &str,
        plugins: impl Fn(&Chain) -> Vec<String>,
    ) -> Result<Configuration> {
        eventually("the plugins are in their chains", || {
            let configuration = Configuration::of(self.istiod("east")?, proxy)?;
            ensure!(configuration.mentions(words), "it does not say `{words}`");
            let chains = configuration.chains();
            ensure!(chains.iter().any(|chain| !chain.plugins.is_empty()), "none has a plugin");
            for chain in chains {
                ensure!(chain.plugins == plugins(&chain), "{chain:?}");
            }
            Ok(configuration)
        })
    }
}
