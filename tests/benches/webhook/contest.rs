//! Reviews per second of the webhook and of OPA, each alone on one core, over TLS.
//!
//! The API server and wrk, which makes the load, share another core. Both must give the same verdict
//! on every review before either is timed.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use exportgate_tests::daemon::{Daemon, Port};
use exportgate_tests::kubernetes::{Authority, Outcome};
use exportgate_tests::webhook::Connection;
use serde_json::Value;

use crate::{cluster, status, workload};

const ROUNDS: usize = 5;
const MIN_LEAD: f64 = 10.0;
const LOAD: &str = "--threads=1 --connections=16 --duration=4s --script=load.lua";

struct Server {
    name: &'static str,
    path: &'static str,
    port: Port,
    process: Daemon,
    rounds: Vec<Round>,
}

#[derive(Clone, Copy)]
struct Round {
    per_second: f64,
    p99_milliseconds: f64,
}

pub(crate) fn run() -> Result<()> {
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
        anyhow::Ok(Server { name, path, port, process, rounds: Vec::new() })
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
            let round = server.round(cluster.folder(), refused as f64 / reviews.len() as f64)?;
            server.rounds.push(round);
        }
    }
    let [ours, theirs] = servers.each_ref().map(Server::report);
    let lead = ours? / theirs?;
    println!("ratio of the medians: {lead:.1}");
    ensure!(lead >= MIN_LEAD, "MISSED: the target is {MIN_LEAD}");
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
    fn round(&self, folder: &Path, refused: f64) -> Result<Round> {
        let mut wrk = Command::new("wrk");
        wrk.current_dir(folder)
            .args(LOAD.split(' '))
            .arg(format!("https://{}{}", self.port, self.path));
        let report = Outcome::of(&mut wrk, "")?.ok()?;
        let figures = report.lines().last().unwrap_or_default().split('\t').map(str::parse);
        let [responses, refusals, errors, seconds, p99_milliseconds] =
            *figures.collect::<Result<Vec<f64>, _>>()?
        else {
            bail!("wrk says {report}");
        };
        let is_sound = errors == 0.0 && (refusals / responses - refused).abs() < 0.02;
        ensure!(is_sound, "{} answers otherwise under load: {report}", self.name);
        Ok(Round { per_second: responses / seconds, p99_milliseconds })
    }

    /// Returns the median of the reviews per second.
    fn report(&self) -> Result<f64> {
        let ranks = |figure: fn(&Round) -> f64| {
            let mut all: Vec<_> = self.rounds.iter().map(figure).collect();
            all.sort_by(f64::total_cmp);
            [0, ROUNDS / 2, ROUNDS - 1].map(|rank| all[rank])
        };
        let [lowest, median, highest] = ranks(|round| round.per_second);
        let [_, p99, _] = ranks(|round| round.p99_milliseconds);
        let (name, memory) = (self.name, status(self.process.id(), "VmRSS")?);
        println!(
            "{name:<10} {median:>6.0} reviews/s (from {lowest:.0} to {highest:.0}), \
             p99 {p99:.1} ms, {memory} resident"
        );
        Ok(median)
    }
}
