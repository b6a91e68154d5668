//! Manifests in few words. A field that is null is left out.

use serde_json::{Value, json};

pub(crate) const EXPORT_TO: &str = "networking.istio.io/exportTo";

/// `name` is `NAMESPACE/NAME` or `NAME`.
pub(crate) fn object(api_version: &str, kind: &str, name: &str, spec: &Value) -> Value {
    let (namespace, name) = name.split_once('/').map_or((None, name), |it| (Some(it.0), it.1));
    let metadata = json!({"namespace": namespace, "name": name});
    pruned(json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}))
}

pub(crate) fn pruned(value: Value) -> Value {
    match value {
        Value::Array(elements) => elements.into_iter().map(pruned).collect(),
        Value::Object(fields) => fields
            .into_iter()
            .filter(|it| !it.1.is_null())
            .map(|(key, it)| (key, pruned(it)))
            .collect(),
        other => other,
    }
}

/// `field` is `labels` or `annotations`.
pub(crate) fn with(mut object: Value, field: &str, entries: &Value) -> Value {
    object["metadata"][field] = entries.clone();
    pruned(object)
}

pub(crate) fn namespace(name: &str, labels: &Value) -> Value {
    with(object("v1", "Namespace", name, &Value::Null), "labels", labels)
}

/// A Service with the port 80, in front of pods that are labelled with its name.
pub(crate) fn service(name: &str) -> Value {
    let selector = json!({"app": name.rsplit('/').next()});
    let ports = json!([{"name": "http", "port": 80, "targetPort": 8080}]);
    object("v1", "Service", name, &json!({"selector": selector, "ports": ports}))
}

pub(crate) fn istio(kind: &str, name: &str, spec: &Value) -> Value {
    object("networking.istio.io/v1", kind, name, spec)
}

pub(crate) fn mesh_config(mesh: &Value) -> Value {
    let mut config_map = object("v1", "ConfigMap", "istio-system/istio", &Value::Null);
    config_map["data"] = json!({"mesh": pruned(mesh.clone()).to_string()});
    config_map
}

pub(crate) fn policy(name: &str, spec: &Value) -> Value {
    object("exportgate.io/v1alpha1", "ServiceExportPolicy", name, spec)
}

pub(crate) fn guardrail(name: &str, spec: &Value) -> Value {
    object("exportgate.io/v1alpha1", "ExportGuardrail", name, spec)
}

pub(crate) fn export_mesh(spec: &Value) -> Value {
    object("exportgate.io/v1alpha1", "ExportMesh", "default", spec)
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
