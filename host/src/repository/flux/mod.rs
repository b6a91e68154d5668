//! Flux: Kustomizations and HelmReleases, rendered as its controllers render them.

mod artifact;
pub(super) mod kustomization;
pub(super) mod release;
mod source;
mod variables;

use serde_json::json;

use super::json::Json;
use super::object::Object;

/// The other cluster that a `kubeConfig` is for. Its Secret is named after it, as Cluster API has
/// it, or else the namespace is.
pub(super) fn destination(deployer: &Object) -> Option<String> {
    let name = deployer
        .text("/spec/kubeConfig/secretRef/name")
        .or(deployer.text("/spec/kubeConfig/configMapRef/name"))?;
    let own =
        name.trim_end_matches("kubeconfig").trim_start_matches("kubeconfig").trim_matches('-');
    let is_generic = matches!(own, "" | "cluster");
    let fallback = Some(deployer.namespace()).filter(|it| !it.is_empty()).unwrap_or(name);
    Some(if is_generic { fallback } else { own }.to_owned())
}

/// Adds the `commonMetadata`, and the labels by which Flux knows its objects. Policies may select by both.
fn mark(object: &mut Object, deployer: &Object) {
    for field in ["labels", "annotations"] {
        object.add_metadata(field, deployer.at(&format!("/spec/commonMetadata/{field}")));
    }
    let [name, namespace] = ["name", "namespace"].map(|key| format!("{}/{key}", deployer.group()));
    object.add_metadata("labels", &json!({name: deployer.name(), namespace: deployer.namespace()}));
    object.deployed_by(deployer);
}
