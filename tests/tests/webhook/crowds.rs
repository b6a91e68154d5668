//! Clients that idle, stall or send slow reviews keep no other client waiting.

use anyhow::{Result, ensure};
use exportgate_tests::daemon::eventually;
use exportgate_tests::webhook::{Connection, Webhook};
use serde_json::{Value, json};

use crate::modules::{LOOP, message, module, serve};
use crate::{SHARED, review, says};

fn connections(webhook: &Webhook, count: usize) -> Result<Vec<Connection>> {
    (0..count).map(|_| webhook.connect()).collect()
}

fn post(connection: &mut Connection, review: &Value) -> Result<()> {
    Ok(connection.send(&connection.request("POST", "/validate", &review.to_string()))?)
}

#[test]
fn idle_connections_and_stalled_uploads_make_room() -> Result<()> {
    let webhook =
        Webhook::plain(&["--filename=tests/tests/webhook/cluster.yaml", "--cluster=east"])?;
    let mut idle = Vec::new();
    for _ in 0..920 {
        idle.push(webhook.connect()?);
        assert_eq!(idle.last_mut().unwrap().get("/healthz")?.status, 200);
    }
    says(&webhook.connect()?.review(&review("pci", "api"))?.to_string(), "guardrail `pci`")?;
    assert!(idle[0].get("/healthz").is_err(), "the oldest has made room");
    assert_eq!(idle[919].get("/healthz")?.status, 200);
    drop(idle);

    // Together they have sent more than there is memory for.
    let closed = webhook.metric("closed_connections_total")?;
    let mut stalled = connections(&webhook, 24)?;
    let request = stalled[0].request("POST", "/validate", &" ".repeat(4 << 20));
    for connection in &mut stalled {
        connection.send(&request[..request.len() - 1])?;
    }
    let large = review("pci", "api").to_string() + &" ".repeat(7 << 20);
    says(&webhook.connect()?.post("/validate", &large)?.body, "guardrail `pci`")?;
    assert!(webhook.metric("closed_connections_total")? > closed);
    let timed_out = webhook.metric(r#"bad_requests_total{status="408"}"#);
    ensure!(timed_out.is_err(), "the review has waited for a stalled upload's end");
    Ok(())
}

#[test]
fn slow_reviews_leave_instances_for_the_others() -> Result<()> {
    let module = module(LOOP)?;
    let webhook = serve(&module, &["--deadline=9"])?;
    let mut slow = connections(&webhook, 16)?;
    for (number, connection) in slow.iter_mut().enumerate() {
        post(connection, &review(&format!("tenant-{}", number % 8), "!"))?;
    }
    for _ in 0..20 {
        let response = webhook.connect()?.review(&review("shop", "cart"))?;
        ensure!(response["allowed"] == true, "{}", message(&response));
    }
    let ended = webhook.metric(r#"failures_total{cause="deadline"}"#)?;
    ensure!(ended == 0, "the quick reviews have waited for a slow one's end");
    Ok(())
}

#[test]
fn a_policy_of_ten_thousand_globs_is_refused_without_being_judged() -> Result<()> {
    let names = |list| json!({"names": (0..1000).map(|number| format!("*{list}*{number}*")).collect::<Value>()});
    let mut policy = review("shop", "globs");
    policy["request"]["kind"] =
        json!({"group": "exportgate.io", "version": "v1alpha1", "kind": "ServiceExportPolicy"});
    policy["request"]["object"]["spec"] =
        json!({"exportToSelectors": (0..10).map(names).collect::<Value>()});
    let mut senders = connections(&SHARED.0, 16)?;
    senders.iter_mut().try_for_each(|connection| post(connection, &policy))?;
    says(&SHARED.0.connect()?.review(&review("pci", "api"))?.to_string(), "guardrail `pci`")?;
    senders
        .iter_mut()
        .try_for_each(|connection| says(&connection.receive()?.body, "[over-budget]"))?;
    eventually("it is counted", || SHARED.0.metric(r#"refusals_total{code="over-budget"}"#))
        .map(drop)
}
