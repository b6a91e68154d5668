//! A Flagger Canary, which makes the Services of its workload and the route to them.

use serde_json::{Value, json};

use super::json::{Json, without_blanks};
use super::known::Neighbours;
use super::object::Object;

pub(super) fn made_by(canary: &Object, around: Neighbours<'_>) -> Vec<Object> {
    let (settings, target) =
        (canary.at("/spec/service"), canary.text("/spec/targetRef/name").unwrap_or_default());
    let name = settings.text("/name").unwrap_or(target);
    let metadata = |name: &str, own: &Value| {
        let (labels, annotations) = (own.at("/labels"), own.at("/annotations"));
        without_blanks(
            json!({"name": name, "namespace": canary.namespace(), "labels": labels, "annotations": annotations}),
        )
    };
    // Flagger takes the first of these labels that the workload selects its pods by.
    let workload = around.referred_to(canary, "/spec/targetRef");
    let selected = |key: &'static str| {
        Some((key, workload?.at("/spec/selector/matchLabels").get(key)?.as_str()?))
    };
    let (label, value) = ["app", "name", "app.kubernetes.io/name"]
        .into_iter()
        .find_map(selected)
        .unwrap_or(("app", target));

    let mut made = Vec::new();
    let has_workload = canary.at("/spec/targetRef/kind") != "Service";
    for (role, suffix, pods) in
        [("apex", "", "-primary"), ("primary", "-primary", "-primary"), ("canary", "-canary", "")]
    {
        let name = format!("{name}{suffix}");
        let port = without_blanks(json!({
            "name": settings.text("/portName").unwrap_or("http"),
            "port": settings.at("/port"),
            "targetPort": settings.at("/targetPort"),
            "appProtocol": settings.at("/appProtocol"),
        }));
        let address = settings.is_true("/headless").then_some("None");
        let spec = without_blanks(
            json!({"selector": {label: format!("{value}{pods}")}, "ports": [port], "clusterIP": address}),
        );
        let metadata = metadata(&name, settings.at(&format!("/{role}")));
        let mut service = canary.makes(
            json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}),
        );
        service.add_metadata("labels", &json!({label: name}));
        made.extend(
            (has_workload && around.get("Service", canary.namespace(), &name).is_none())
                .then_some(service),
        );
    }

    let backends = ["primary", "canary"].map(|role| format!("{name}-{role}"));
    let route = |api_version: &str, kind: &str, spec: Value| {
        let metadata = metadata(name, settings.at("/apex"));
        canary.makes(json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": without_blanks(spec)}))
    };
    if !settings.list("/gateways").is_empty() {
        let destinations =
            backends.each_ref().map(|host| json!({"destination": {"host": host}, "weight": 50}));
        let hosts = [settings.list("/hosts"), &[name.into()]].concat();
        let spec = json!({"gateways": settings.at("/gateways"), "hosts": hosts, "http": [{"route": destinations}]});
        made.push(route("networking.istio.io/v1", "VirtualService", spec));
    }
    if !settings.list("/gatewayRefs").is_empty() {
        let backends = backends.map(|name| json!({"name": name, "port": settings.at("/port")}));
        let spec = json!({"parentRefs": settings.at("/gatewayRefs"), "hostnames": settings.at("/hosts"), "rules": [{"backendRefs": backends}]});
        made.push(route("gateway.networking.k8s.io/v1", "HTTPRoute", spec));
    }
    made
}
