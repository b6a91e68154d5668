//! A real Envoy on loopback, with callers in front of it and backends behind it.

mod backend;
mod caller;

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;

pub use backend::Backend;
pub use caller::{Caller, Connection, Pki, Response};

use crate::daemon::{Daemon, Port, eventually};
use crate::kubernetes::Outcome;

/// What `exportgate render --target TARGET` prints, given more arguments.
pub fn render(target: &str, arguments: &[&str]) -> Result<Value> {
    let mut command = crate::exportgate();
    command.args(["render", "--output=json", "--target", target]).args(arguments);
    Ok(serde_json::from_str(&Outcome::of(&mut command, "")?.ok()?)?)
}

/// Envoy, with one worker.
pub fn command() -> Result<Command> {
    static BINARY: OnceLock<Option<PathBuf>> = OnceLock::new();
    let binary = BINARY.get_or_init(|| {
        let script = crate::checkout().join("scripts/envoy");
        Some(Outcome::of(&mut Command::new(script), "").ok()?.ok().ok()?.trim().into())
    });
    let mut command = Command::new(binary.as_ref().context("`scripts/envoy` failed")?);
    command.args(["--disable-hot-restart", "--concurrency", "1", "--log-level", "warn"]);
    command.args(["--file-flush-interval-msec", "20"]);
    Ok(command)
}

/// A running Envoy.
#[derive(Debug)]
pub struct Envoy {
    /// Its process.
    pub process: Daemon,
    admin: Port,
    _folder: TempDir,
}

impl Envoy {
    /// Starts one, with an admin interface added to `bootstrap`, and waits until it is ready.
    pub fn start(mut bootstrap: Value) -> Result<Self> {
        let (folder, admin) = (tempfile::tempdir()?, Port::reserve()?);
        let fields = bootstrap.as_object_mut().context("a bootstrap is a map")?;
        fields.insert("admin".to_owned(), json!({"address": address(admin.number)}));
        let file = folder.path().join("bootstrap.json");
        fs::write(&file, bootstrap.to_string())?;
        let log = folder.path().join("envoy.log");
        let mut process = Daemon::start(command()?.arg("--config-path").arg(file), &log)?;
        process.wait_until("Envoy is ready", || {
            ensure!(ask(&admin, "/ready")?.status == 200, "it is still starting");
            let started = ask(&admin, "/stats?filter=listener_manager.workers_started")?.body;
            ensure!(started.trim().ends_with('1'), "its worker is still starting");
            Ok(())
        })?;
        Ok(Self { process, admin, _folder: folder })
    }

    /// One that answers `ok` to every request, in HTTP/1.1 and HTTP/2.
    pub fn answering_ok(port: &Port) -> Result<Self> {
        let route = json!({
            "match": {"prefix": "/"},
            "direct_response": {"status": 200, "body": {"inline_string": "ok"}},
        });
        let router = extension("filters.http.router.v3.Router", json!({}));
        let manager = json!({
            "stat_prefix": "backend",
            "route_config": {"virtual_hosts": [{"name": "any", "domains": ["*"], "routes": [route]}]},
            "http_filters": [router],
        });
        let kind = "filters.network.http_connection_manager.v3.HttpConnectionManager";
        let chain = json!({"filters": [extension(kind, manager)]});
        let listener = json!({"address": address(port.number), "filter_chains": [chain]});
        Self::start(json!({"static_resources": {"listeners": [listener]}}))
    }

    /// The sum of the counters whose names end like this.
    pub fn counter(&self, ending: &str) -> Result<u64> {
        let stats = ask(&self.admin, "/stats?type=Counters")?.body;
        let counters = stats.lines().filter_map(|line| line.split_once(": "));
        let values = counters.filter(|(name, _)| name.ends_with(ending));
        let values = values.map(|(_, value)| value.parse()).collect::<Result<Vec<u64>, _>>()?;
        ensure!(!values.is_empty(), "there is no counter `{ending}`");
        Ok(values.into_iter().sum())
    }

    /// The entries of its access log so far.
    pub fn access_log(&self) -> Vec<Value> {
        let log = self.process.log();
        log.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    /// The entries of its access log, once there are `count` of them.
    pub fn logged(&self, count: usize) -> Result<Vec<Value>> {
        eventually("the calls are in the access log", || {
            let entries = self.access_log();
            ensure!(entries.len() >= count, "it has {} of {count}", entries.len());
            Ok(entries)
        })
    }
}

fn ask(admin: &Port, path: &str) -> Result<Response> {
    let mut connection = Caller::default().connect(admin.to_string())?;
    connection.send(&format!("GET {path} HTTP/1.1\r\nHost: admin\r\n\r\n"))?;
    connection.response()
}

/// A port on 127.0.0.1, as Envoy's configuration has it.
pub fn address(port: u16) -> Value {
    json!({"socket_address": {"address": "127.0.0.1", "port_value": port}})
}

/// A filter, by the type of its configuration under `envoy.extensions`.
pub fn extension(kind: &str, mut fields: Value) -> Value {
    if let Some(fields) = fields.as_object_mut() {
        fields
            .insert("@type".into(), format!("type.googleapis.com/envoy.extensions.{kind}").into());
    }
    json!({"name": kind, "typed_config": fields})
}
