//! `exportgate render --target gateway`: Envoy with the filter, as manifests.

mod bootstrap;
mod deployment;

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use exportgate_core::gateway::Gateway;
use serde_json::{Value, json};

use super::Job;
use crate::module::Module;

/// The API server's limit on a ConfigMap's data.
const MAX_CONFIG: usize = 1 << 20;

/// A volume of the gateway's pods, and where they mount it.
#[derive(Clone, Copy, Debug)]
struct Volume {
    name: &'static str,
    folder: &'static str,
}

const CONFIG: Volume = Volume { name: "exportgate-gateway", folder: "/etc/exportgate/envoy" };
const MODULE: Volume =
    Volume { name: "exportgate-gateway-filter", folder: "/etc/exportgate/filter" };
const TLS: Volume = Volume { name: "tls", folder: "/etc/exportgate/tls" };
const CONFIG_FILE: &str = "envoy.json";
const MODULE_FILE: &str = "filter.wasm";

impl Volume {
    fn path(self, file: &str) -> String {
        format!("{}/{file}", self.folder)
    }
}

pub(super) fn render(job: &Job<'_>) -> Result<()> {
    let gateway = job.fleet.gateway(job.cluster)?;
    let config = bootstrap::bootstrap(&gateway)?.to_string();
    ensure!(
        config.len() <= MAX_CONFIG,
        "the gateway's configuration takes {} bytes, and a ConfigMap holds {MAX_CONFIG}; \
         export fewer Services, or list only one of the `containerPorts`",
        config.len()
    );
    let module = Module::Filter.bytes()?;
    let deployment = deployment::deployment(&gateway, &[config.as_bytes(), module]);
    let config_map = |volume: Volume, field: &str, file: &str, content: String| {
        let metadata = metadata(&gateway, volume.name);
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, field: {file: content}})
    };
    let mut manifests = Vec::from_iter(gateway.missing_namespace.clone());
    manifests.extend([
        config_map(MODULE, "binaryData", MODULE_FILE, BASE64_STANDARD.encode(module)),
        config_map(CONFIG, "data", CONFIG_FILE, config),
        deployment,
        gateway.service.clone(),
    ]);
    job.print(&manifests)
}

fn labels() -> Value {
    json!({"app.kubernetes.io/name": Gateway::NAME})
}

fn metadata(gateway: &Gateway, name: &str) -> Value {
    json!({"name": name, "namespace": gateway.namespace, "labels": labels()})
}
