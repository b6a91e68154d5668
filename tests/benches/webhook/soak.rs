//! Ten minutes of reviews while the rules change: no wrong verdict, and no growth in memory.
//!
//! The guardrail `cards` comes and goes, which flips the verdict on the ServiceExports under it and
//! on nothing else. A policy with a new name comes and goes beside it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use exportgate_tests::daemon::eventually;
use exportgate_tests::kubernetes::ApiServer;
use exportgate_tests::webhook::{Connection, Webhook};
use serde_json::{Value, json};

use crate::{cluster, status, workload};

const DURATION: Duration = Duration::from_mins(10);
const CLIENTS: usize = 4;
/// From the second fifth of the run to the last. The first is for instances and buffers to fill.
const MAX_GROWTH: f64 = 1.05;

/// A review, and its verdict with the guardrail and without.
struct Case {
    review: String,
    allowed: [bool; 2],
}

#[derive(Default)]
struct Progress {
    /// Goes up before a change, and again once the webhook has shown that it knows of it.
    phase: AtomicU64,
    is_over: AtomicBool,
}

pub(crate) fn run() -> Result<()> {
    let cluster = cluster()?;
    let kubeconfig = cluster.admin().kubeconfig.to_string_lossy();
    let webhook = Webhook::plain(&["--kubeconfig", &kubeconfig, "--log-level=error"])?;
    let cases = cases(&mut webhook.connect()?)?;
    let progress = Progress::default();
    let (reviews, memory) = thread::scope(|scope| {
        let clients = [(); CLIENTS].map(|()| scope.spawn(|| load(&webhook, &cases, &progress)));
        let memory = change(&cluster, &webhook, &cases, &progress);
        progress.is_over.store(true, SeqCst);
        let reviews =
            clients.map(|client| client.join().map_err(|_| anyhow!("a client panicked"))?);
        anyhow::Ok((reviews.into_iter().sum::<Result<u64>>()?, memory?))
    })?;

    let mean = |fifth: &[f64]| fifth.iter().sum::<f64>() / fifth.len() as f64;
    let fifths: Vec<_> = memory.chunks(memory.len().div_ceil(5)).map(mean).collect();
    println!("{reviews} reviews during {} changes, and no wrong verdict", memory.len());
    println!("resident MiB in each fifth of the run: {fifths:.1?}");
    ensure!(fifths[4] <= fifths[1] * MAX_GROWTH, "MISSED: the memory grows");
    Ok(())
}

/// The verdicts at rest are the ones that the contest holds against OPA's.
fn cases(connection: &mut Connection) -> Result<Vec<Case>> {
    let namespaces = &workload::data()["namespaces"];
    let case = |review: Value| {
        let request = &review["request"];
        let labels = &namespaces[request["namespace"].as_str().unwrap_or_default()];
        let flips = request["kind"]["kind"] == "ServiceExport" && labels["data"] == "cards";
        let review = review.to_string();
        let allowed = is_allowed(connection, &review)?;
        ensure!(!(flips && allowed), "the guardrail `cards` does not hold");
        Ok(Case { review, allowed: [allowed, allowed || flips] })
    };
    workload::reviews().into_iter().map(case).collect()
}

fn is_allowed(connection: &mut Connection, review: &str) -> Result<bool> {
    let body = connection.post("/validate", review)?.body;
    ensure!(body.contains(r#""allowed":"#) && !body.contains("not-judged"), "no verdict: {body}");
    Ok(body.contains(r#""allowed":true"#))
}

/// Returns how many reviews it has sent.
fn load(webhook: &Webhook, cases: &[Case], progress: &Progress) -> Result<u64> {
    let (mut connection, mut count) = (webhook.connect()?, 0);
    for Case { review, allowed: expected } in cases.iter().cycle() {
        let before = progress.phase.load(SeqCst);
        let allowed = is_allowed(&mut connection, review)?;
        let is_settled = before.is_multiple_of(2) && before == progress.phase.load(SeqCst);
        let is_right = if is_settled {
            allowed == expected[usize::from(before % 4 == 2)]
        } else {
            expected.contains(&allowed)
        };
        ensure!(is_right, "in phase {before}, the verdict {allowed} is wrong for {review}");
        count += 1;
        if progress.is_over.load(SeqCst) {
            break;
        }
    }
    Ok(count)
}

/// Changes the rules about once a second, and returns the webhook's resident MiB after each change.
fn change(
    cluster: &ApiServer,
    webhook: &Webhook,
    cases: &[Case],
    progress: &Progress,
) -> Result<Vec<f64>> {
    let (mut admin, mut connection) = (cluster.connect()?, webhook.connect()?);
    let telling = cases.iter().find(|case| case.allowed == [false, true]).context("none flips")?;
    let object = |kind: &str, name: &str, spec: &Value| json!({"apiVersion": "exportgate.io/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec});
    let guardrails = "/apis/exportgate.io/v1alpha1/exportguardrails";
    let guardrail = object("ExportGuardrail", "cards", &workload::guardrails()["cards"]);

    let (start, mut memory) = (Instant::now(), Vec::new());
    while start.elapsed() < DURATION {
        let (round, lifts) = (memory.len() / 2, memory.len().is_multiple_of(2));
        let policies = format!(
            "/apis/exportgate.io/v1alpha1/namespaces/space-{}/serviceexportpolicies",
            round % workload::NAMESPACES
        );
        let name = format!("round-{round}");
        let (gone, (path, new)) = if lifts {
            let policy = object("ServiceExportPolicy", &name, &json!({"export": "Auto"}));
            (format!("{guardrails}/cards"), (&*policies, policy))
        } else {
            (format!("{policies}/{name}"), (guardrails, guardrail.clone()))
        };
        progress.phase.fetch_add(1, SeqCst);
        admin.send(&admin.request("DELETE", &gone, ""))?;
        for reply in [admin.receive()?, admin.post(path, &new.to_string())?] {
            ensure!(reply.status < 300, "{}", reply.body);
        }
        eventually("the change shows", || {
            ensure!(is_allowed(&mut connection, &telling.review)? == lifts);
            Ok(())
        })?;
        progress.phase.fetch_add(1, SeqCst);
        thread::sleep(Duration::from_secs(1));
        let resident = status(webhook.process.id(), "VmRSS")?;
        memory.push(resident.trim_end_matches(" kB").parse::<f64>()? / 1024.0);
    }
    Ok(memory)
}
