//! The gateway's pods, which meet the Pod Security Standard `restricted`.

use exportgate_core::gateway::Gateway;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{CONFIG, CONFIG_FILE, MODULE, TLS, Volume, labels, metadata};

/// Envoy reads `files` only as it starts, so their hash is in the pods' template.
pub(super) fn deployment(gateway: &Gateway, files: &[&[u8]]) -> Value {
    let hash = files.iter().fold(Sha256::new(), Digest::chain_update).finalize();
    let config_maps = [CONFIG, MODULE].map(|it| (it, "configMap", json!({"name": it.name})));
    let secrets = gateway.listeners.iter().filter_map(|listener| listener.tls_secret.as_ref());
    let secrets = secrets.map(|name| (TLS, "secret", json!({"secretName": name})));
    let (volumes, mounts): (Vec<_>, Vec<_>) = (config_maps.into_iter().chain(secrets))
        .map(|(Volume { name, folder }, kind, source)| {
            let mount = json!({"name": name, "mountPath": folder, "readOnly": true});
            (json!({"name": name, kind: source}), mount)
        })
        .unzip();
    let lowest = gateway.listeners.iter().map(|listener| listener.container_port).min();
    let sysctls = lowest.into_iter().filter(|port| *port < 1024).map(
        |port| json!({"name": "net.ipv4.ip_unprivileged_port_start", "value": port.to_string()}),
    );
    let pod = json!({
        "automountServiceAccountToken": false,
        "enableServiceLinks": false,
        "securityContext": {
            "runAsNonRoot": true,
            "runAsUser": 65532,
            "runAsGroup": 65532,
            "seccompProfile": {"type": "RuntimeDefault"},
            "sysctls": sysctls.collect::<Value>(),
        },
        "topologySpreadConstraints": [{
            "maxSkew": 1,
            "topologyKey": "kubernetes.io/hostname",
            "whenUnsatisfiable": "ScheduleAnyway",
            "labelSelector": {"matchLabels": labels()},
        }],
        "containers": [container(gateway, &mounts)],
        "volumes": volumes,
    });
    let annotations = json!({"exportgate.io/configuration": format!("{hash:x}")});
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": metadata(gateway, Gateway::NAME),
        "spec": {
            "replicas": gateway.replicas,
            "selector": {"matchLabels": labels()},
            "template": {"metadata": {"labels": labels(), "annotations": annotations}, "spec": pod},
        },
    })
}

fn container(gateway: &Gateway, mounts: &[Value]) -> Value {
    let ports = gateway.listeners.iter().map(|port| (port.name.as_str(), port.container_port));
    let ports = ports.chain([("status", Gateway::STATUS_PORT)]);
    let config = CONFIG.path(CONFIG_FILE);
    json!({
        "name": "envoy",
        "image": gateway.image,
        // Each worker has a copy of the filter, and the default is one for each core of the node.
        "args": ["--config-path", config, "--disable-hot-restart", "--concurrency", "2"],
        "ports": ports.map(|(name, port)| json!({"name": name, "containerPort": port})).collect::<Value>(),
        "readinessProbe": {"httpGet": {"path": "/ready", "port": "status"}, "periodSeconds": 3},
        // Envoy ends at once on SIGTERM, so the load balancer is given time to send calls elsewhere.
        "lifecycle": {"preStop": {"sleep": {"seconds": 20}}},
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}},
        "securityContext": {
            "allowPrivilegeEscalation": false,
            "readOnlyRootFilesystem": true,
            "capabilities": {"drop": ["ALL"]},
        },
        "volumeMounts": mounts,
    })
}
