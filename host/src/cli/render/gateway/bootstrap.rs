//! The gateway's Envoy configuration: what `--target envoy` gives for each port, and a status port.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use anyhow::Result;
use exportgate_core::gateway::Gateway;
use serde_json::{Value, json};

use super::{MODULE, MODULE_FILE, TLS};
use crate::cli::render::envoy::listener::listener;
use crate::cli::render::envoy::routing::Routing;
use crate::cli::render::envoy::{Flags, address, extension};

/// An abstract Unix socket, which only the pod itself can reach.
const ADMIN_SOCKET: &str = "@exportgate-admin";

pub(super) fn bootstrap(gateway: &Gateway) -> Result<Value> {
    let (mut listeners, mut clusters) = (Vec::new(), BTreeMap::new());
    for port in &gateway.listeners {
        let secret = |file| port.tls_secret.as_ref().map(|_| TLS.path(file).into());
        let flags = Flags {
            tls_cert: secret("tls.crt"),
            tls_key: secret("tls.key"),
            tls_ca: secret("ca.crt"),
            proxy_protocol: gateway.has_proxy_protocol,
            module: Some(MODULE.path(MODULE_FILE).into()),
            ..Flags::default()
        };
        let routing = Routing::to_services(&port.filter, port.port);
        let listen = (Ipv4Addr::UNSPECIFIED, port.container_port).into();
        listeners.push(listener(&port.name, listen, &flags, &port.filter, &routing)?);
        let named = |cluster: Value| (cluster.get("name").map(Value::to_string), cluster);
        clusters.extend(routing.clusters.into_iter().map(named));
    }
    let admin = json!({"pipe": {"path": ADMIN_SOCKET}});
    let to_admin = json!({
        "name": "admin",
        "type": "STATIC",
        "load_assignment": {
            "cluster_name": "admin",
            "endpoints": [{"lb_endpoints": [{"endpoint": {"address": admin}}]}],
        },
    });
    listeners.push(status_listener());
    let clusters: Value = clusters.into_values().chain([to_admin]).collect();
    Ok(json!({
        "admin": {"address": admin},
        "static_resources": {"listeners": listeners, "clusters": clusters},
    }))
}

/// Passes on two paths of the admin interface, and nothing that could change Envoy.
fn status_listener() -> Value {
    let passed = ["/ready", "/stats/prometheus"]
        .map(|path| json!({"match": {"path": path}, "route": {"cluster": "admin"}}));
    let router = extension("envoy.filters.http.router", "filters.http.router.v3.Router", json!({}));
    let manager = json!({
        "stat_prefix": "status",
        "route_config": {"virtual_hosts": [{"name": "status", "domains": ["*"], "routes": passed}]},
        "http_filters": [router],
    });
    let kind = "filters.network.http_connection_manager.v3.HttpConnectionManager";
    let filter = extension("envoy.filters.network.http_connection_manager", kind, manager);
    json!({
        "name": "status",
        "address": address(&Ipv4Addr::UNSPECIFIED, Gateway::STATUS_PORT),
        "filter_chains": [{"filters": [filter]}],
    })
}
