//! Reviews per second of the webhook and of OPA, each alone on one core, over TLS.
//!
//! The webhook watches a real API server, as in production. That server and wrk, which makes the
//! load, share another core. Both must give the same verdict on every review before either is timed.

#![expect(clippy::indexing_slicing, reason = "a JSON value that lacks a key gives null")]
#![expect(clippy::cast_precision_loss, reason = "the counts are small")]

mod workload;

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use exportgate_tests::daemon::{Daemon, Port};
use exportgate_tests::kubernetes::{ApiServer, Authority, Outcome};
use exportgate_tests::webhook::Connection;
use serde_json::Value;

const ROUNDS: usize = 5;
const LOAD: &str = "--threads=1 --connections=16 --duration=4s --script=load.lua";

struct Server {
    name: &'static str,
    path: &'static str,
    port: Port,
    process: Daemon,
    rates: Vec<f64>,
}

fn main() -> Result<()> {
    let [server_core, client_core] = two_cores()?;
    Outcome::of(
        Command::new("taskset").args(["-pc", &client_core, &std::process::id().to_string()]),
        "",
    )?
    .ok()?;
    let cluster = cluster()?;
    let file = |name: &str| cluster.folder().join(name);
    let authority = Authority::new()?;
    authority.issue(&["127.0.0.1"])?.write(&file("server.crt"), &file("server.key"))?;
    let trusted = authority.pem();
    let start = |name, path, program: &str, listen: &str, flags: &str, health: &str| {
        let (port, mut command) = (Port::reserve()?, Command::new("taskset"));
        command
            .current_dir(cluster.folder())
            .args(["-c", &server_core, program])
            .args(flags.split(' '));
        let mut process =
            Daemon::start(command.arg(format!("{listen}={port}")), &file(&format!("{name}.log")))?;
        process.wait_until("it is ready", || {
            ensure!(Connection::open(&port, Some(&trusted))?.get(health)?.status == 200);
            Ok(())
        })?;
        anyhow::Ok(Server { name, path, port, process, rates: Vec::new() })
    };

    fs::copy(&cluster.admin().kubeconfig, file("kubeconfig"))?;
    fs::write(file("policy.rego"), include_str!("policy.rego"))?;
    fs::write(file("data.json"), workload::data().to_string())?;
    let opa = Outcome::of(&mut Command::new(exportgate_tests::checkout().join("scripts/opa")), "")?
        .ok()?;
    let ours = "serve --kubeconfig=kubeconfig --tls-cert=server.crt --tls-key=server.key --log-level=error";
    let theirs = "run --server policy.rego data.json --tls-cert-file=server.crt --tls-private-key-file=server.key \
        --log-level=error --skip-version-check --optimize-store-for-read-speed";
    let binary = exportgate_tests::binary();
    let mut servers = [
        start("exportgate", "/validate", &binary.to_string_lossy(), "--listen", ours, "/readyz")?,
        start("OPA", "/", opa.trim(), "--addr", theirs, "/health")?,
    ];

    let reviews: Vec<_> = workload::reviews().iter().map(Value::to_string).collect();
    let [verdicts, of_opa] = servers.each_ref().map(|server| server.verdicts(&trusted, &reviews));
    let (verdicts, of_opa) = (verdicts?, of_opa?);
    for ((review, ours), theirs) in reviews.iter().zip(&verdicts).zip(of_opa) {
        ensure!(*ours == theirs, "exportgate says {ours} and OPA {theirs} to {review}");
    }
    let refused = verdicts.iter().filter(|allowed| !**allowed).count();
    fs::write(file("reviews.json"), reviews.join("\n"))?;
    fs::write(file("load.lua"), include_str!("load.lua"))?;
    println!(
        "{} guardrails, {} namespaces; {} reviews of {} bytes on average, of which both refuse the same {}",
        workload::guardrails().len(),
        workload::NAMESPACES,
        reviews.len(),
        reviews.iter().map(String::len).sum::<usize>() / reviews.len(),
        refused,
    );
    for _ in 0..ROUNDS {
        for server in &mut servers {
            server
                .rates
                .push(server.rate(cluster.folder(), refused as f64 / reviews.len() as f64)?);
        }
    }
    let [ours, theirs] = servers.each_mut().map(Server::report);
    println!("ratio of the medians: {:.1}", ours? / theirs?);
    Ok(())
}

/// The first two cores that this process may use.
fn two_cores() -> Result<[String; 2]> {
    let allowed = status(std::process::id(), "Cpus_allowed_list")?;
    let mut cores = Vec::new();
    for run in allowed.split(',') {
        let (first, last) = run.split_once('-').unwrap_or((run, run));
        cores.extend((first.parse::<u32>()?..=last.parse()?).map(|core| core.to_string()));
    }
    cores.first_chunk().cloned().context("the benchmark needs two cores")
}

fn status(process: u32, field: &str) -> Result<String> {
    let all = fs::read_to_string(format!("/proc/{process}/status"))?;
    let line = all.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
    Ok(line.with_context(|| format!("there is no {field}"))?.trim().to_owned())
}

fn cluster() -> Result<ApiServer> {
    let cluster = ApiServer::start()?;
    cluster.install_crds()?;
    cluster.install_foreign_crd("ServiceExport", "multicluster.x-k8s.io", &["v1alpha1"])?;
    let mut admin = cluster.connect()?;
    for (path, object) in workload::objects() {
        let reply = admin.post(&path, &object.to_string())?;
        ensure!(reply.status == 201, "{}", reply.body);
    }
    Ok(cluster)
}

impl Server {
    fn verdicts(&self, authority: &str, reviews: &[String]) -> Result<Vec<bool>> {
        let mut connection = Connection::open(&self.port, Some(authority))?;
        let verdict = |review: &String| {
            let body = connection.post(self.path, review)?.body;
            let allowed = serde_json::from_str::<Value>(&body)?["response"]["allowed"].as_bool();
            allowed.with_context(|| format!("{} answers {body}", self.name))
        };
        reviews.iter().map(verdict).collect()
    }

    /// One round of wrk, in which about the share `refused` of the reviews must be refused.
    fn rate(&self, folder: &Path, refused: f64) -> Result<f64> {
        let mut wrk = Command::new("wrk");
        wrk.current_dir(folder)
            .args(LOAD.split(' '))
            .arg(format!("https://{}{}", self.port, self.path));
        let report = Outcome::of(&mut wrk, "")?.ok()?;
        let figures = report.lines().last().unwrap_or_default().split('\t').map(str::parse);
        let [responses, refusals, errors, seconds] = *figures.collect::<Result<Vec<f64>, _>>()?
        else {
            bail!("wrk says {report}");
        };
        let is_sound = errors == 0.0 && (refusals / responses - refused).abs() < 0.02;
        ensure!(is_sound, "{} answers otherwise under load: {report}", self.name);
        Ok(responses / seconds)
    }

    /// Returns the median.
    fn report(&mut self) -> Result<f64> {
        self.rates.sort_by(f64::total_cmp);
        let [lowest, median, highest] = [0, ROUNDS / 2, ROUNDS - 1].map(|rank| self.rates[rank]);
        let (name, memory) = (self.name, status(self.process.id(), "VmRSS")?);
        println!(
            "{name:<10} {median:>6.0} reviews/s (from {lowest:.0} to {highest:.0}), {memory} resident"
        );
        Ok(median)
    }
}
