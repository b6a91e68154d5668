//! `exportgate render --target envoy`: a bootstrap with one listener, and the filter on it.

mod egress;
pub(super) mod listener;
pub(super) mod routing;

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use clap::Args;
use exportgate_core::filter::{Protocol, Role};
use serde_json::{Value, json};

use self::routing::{Endpoint, Routing};
use super::{Job, filter};
use crate::module::Module;
use crate::output::Format;

const LISTEN: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 10000);

#[derive(Debug, Default, PartialEq, Args)]
#[command(next_help_heading = "Target envoy")]
#[group(id = "envoy")]
pub(crate) struct Flags {
    /// Where Envoy listens [default: 127.0.0.1:10000]
    #[arg(long, value_name = "IP:PORT")]
    pub listen: Option<SocketAddr>,

    /// Where every allowed call goes [default: its Service, by DNS; for a sidecar, the target port
    /// on 127.0.0.1]
    #[arg(long, value_name = "HOST:PORT")]
    pub upstream: Option<Endpoint>,

    /// Where Envoy's admin interface, with the counters, listens [default: nowhere]
    #[arg(long, value_name = "IP:PORT")]
    pub admin: Option<SocketAddr>,

    /// The listener's certificate chain; without TLS, no caller has an identity
    #[arg(long, value_name = "FILE", requires_all = ["tls_key", "tls_ca"])]
    pub tls_cert: Option<PathBuf>,

    /// Its private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,

    /// The authorities of the certificates that callers must present
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    pub tls_ca: Option<PathBuf>,

    /// Take each connection's addresses from a PROXY protocol header
    #[arg(long)]
    pub proxy_protocol: bool,

    /// Where Envoy finds the filter module [default: in the bootstrap itself]
    #[arg(long, value_name = "FILE")]
    pub module: Option<PathBuf>,
}

pub(super) fn render(job: &Job<'_>, filter: &filter::Flags, flags: &Flags) -> Result<()> {
    let (role, mut options) = (filter.needed_role()?, filter.options());
    let listen = flags.listen.unwrap_or(LISTEN);
    ensure!(
        role != Role::Passthrough || flags.tls_cert.is_none(),
        "the role `passthrough` does not end TLS, so it takes no certificate"
    );
    // The listener has `use_remote_address`, so no header changes the source address.
    options.trust_forwarded_for = true;
    options.routes_by_sni = options.protocol == Some(Protocol::Tcp) && flags.upstream.is_none();
    let mut config = job.fleet.filter_config(job.cluster, role, &options)?;
    let routing = if role == Role::Sidecar {
        ensure!(!options.services.is_empty(), "a sidecar outside Istio needs `--service`");
        let upstream_port = flags.upstream.as_ref().map(|upstream| upstream.port);
        let target =
            config.sidecar_target_port(options.target_port.take(), listen.port(), upstream_port)?;
        let routing = Routing::to_workload(&config, &target, flags.upstream.as_ref())?;
        options.target_port = Some(target);
        config = job.fleet.filter_config(job.cluster, role, &options)?;
        routing
    } else if let Some(upstream) = &flags.upstream {
        Routing::to_one(upstream, false)
    } else if role == Role::Egress {
        egress::routing()
    } else {
        Routing::to_services(&config, listen.port())
    };

    let mut listener = listener::listener("exportgate", listen, flags, &config, &routing)?;
    if role == Role::Egress {
        egress::intercept(&mut listener, listen, flags)?;
    }
    let mut bootstrap = json!({
        "static_resources": {"listeners": [listener], "clusters": routing.clusters},
    });
    if let (Some(admin), Some(fields)) = (flags.admin, bootstrap.as_object_mut()) {
        fields.insert("admin".to_owned(), json!({"address": address(&admin.ip(), admin.port())}));
    }
    match job.output {
        Format::Text | Format::Yaml => job.console.yaml_documents([bootstrap]),
        Format::Json => job.console.json(&bootstrap),
    }
}

impl Flags {
    fn code(&self) -> Result<Value> {
        match &self.module {
            Some(path) => file(path),
            None => Ok(json!({"inline_bytes": BASE64_STANDARD.encode(Module::Filter.bytes()?)})),
        }
    }
}

pub(super) fn address(host: &impl ToString, port: u16) -> Value {
    json!({"socket_address": {"address": host.to_string(), "port_value": port}})
}

/// By its absolute path, so that the bootstrap runs from any folder.
fn file(path: &Path) -> Result<Value> {
    let absolute = std::path::absolute(path)?;
    let name = absolute.to_str().with_context(|| format!("`{}` is not UTF-8", path.display()))?;
    Ok(json!({"filename": name}))
}

/// An extension, by its name and the type of its configuration under `envoy.extensions`.
pub(super) fn extension(name: &str, kind: &str, fields: Value) -> Value {
    json!({"name": name, "typed_config": typed(kind, fields)})
}

fn typed(kind: &str, fields: Value) -> Value {
    let kind = ("@type".to_owned(), json!(format!("type.googleapis.com/envoy.extensions.{kind}")));
    let fields = if let Value::Object(fields) = fields { fields } else { serde_json::Map::new() };
    [kind].into_iter().chain(fields.into_iter().filter(|(_, value)| !value.is_null())).collect()
}
