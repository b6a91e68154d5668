//! A real istiod on loopback, and what it sends to proxies.
//!
//! No pod runs. A test stores Services and EndpointSlices, and asks istiod over xDS in the name of a
//! proxy that does not exist.

mod endpoints;
mod istiod;
mod mesh;
mod proxy;
mod rendering;

use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;

use anyhow::{Context, Result};

pub use endpoints::{Endpoints, decided_endpoints};
pub use istiod::Istiod;
pub use mesh::{Cluster, Member, Mesh};
pub use proxy::{Proxy, Resource};

use crate::kubernetes::Outcome;

/// Where Istio is installed.
pub const ISTIO_SYSTEM: &str = "istio-system";

/// A file that `scripts/istio-tools` provides, such as `pilot-discovery` or `charts/base`.
pub fn tool(name: &str) -> Result<PathBuf> {
    static FOLDER: OnceLock<Option<PathBuf>> = OnceLock::new();
    let folder = FOLDER.get_or_init(|| {
        let script = crate::checkout().join("scripts/istio-tools");
        Some(Outcome::of(&mut Command::new(script), "").ok()?.ok().ok()?.trim().into())
    });
    Ok(folder.as_ref().context("`scripts/istio-tools` failed")?.join(name))
}

/// The minor version of Istio that the tests run, such as `1.31`.
pub fn version() -> Result<String> {
    Ok(std::fs::read_to_string(tool("VERSION")?)?.trim().to_owned())
}

/// Some templates of Istio's own chart for istiod, rendered with values such as `revision=canary`.
pub fn istiod_chart(templates: &[&str], values: &[&str]) -> Result<String> {
    let mut helm = crate::kubernetes::tool("helm")?;
    helm.args(["template", "istiod", "--namespace", ISTIO_SYSTEM]);
    helm.arg(tool("charts/istio-control/istio-discovery")?);
    helm.args(templates.iter().map(|name| format!("--show-only=templates/{name}")));
    Outcome::of(helm.args(values.iter().map(|value| format!("--set={value}"))), "")?.ok()
}
