//! The webhook as an HTTP server, and `admit` and `serve` as commands.

use std::io::Read;
use std::net::TcpStream;
use std::time::Duration;

use anyhow::{Result, ensure};
use exportgate_tests::daemon::Port;
use exportgate_tests::kubernetes::Outcome;
use exportgate_tests::webhook::Webhook;
use serde_json::{Value, json};

use crate::{SHARED, review, says};

const INPUT: &str = "--filename=tests/tests/webhook/cluster.yaml";
const LIMIT: usize = 8 << 20;

fn run(arguments: &[&str], input: &str) -> Result<Outcome> {
    Outcome::of(exportgate_tests::exportgate().args(arguments), input)
}

#[test]
fn what_is_no_review_gets_400_and_the_connection_goes_on() -> Result<()> {
    let mut connection = SHARED.0.connect()?;
    let deep = review("shop", "cart").to_string().replace(r#""dev""#, &"[".repeat(100_000));
    for body in
        ["", "{", "[]", r#"{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview"}"#, &deep]
    {
        let reply = connection.post("/validate", body)?;
        assert_eq!(reply.status, 400);
        says(&reply.body, "the review is malformed")?;
    }
    assert_eq!(connection.get("/validate")?.status, 405);
    assert_eq!(connection.get("/")?.status, 404);
    assert_eq!(
        connection.post("/validate?timeout=10s", &review("pci", "api").to_string())?.status,
        200
    );
    Ok(())
}

#[test]
fn a_review_may_have_8_mib_and_no_more() -> Result<()> {
    let review = review("pci", "api").to_string();
    let padded = |length: usize| review.clone() + &" ".repeat(length - review.len());
    let mut connection = SHARED.0.connect()?;
    says(&connection.post("/validate", &padded(LIMIT))?.body, "guardrail `pci`")?;
    assert_eq!(connection.post("/validate", &padded(LIMIT + 1))?.status, 413);

    let head = "POST /validate HTTP/1.1\r\nHost: a\r\n";
    let chunk = format!("{:x}\r\n{}\r\n0\r\n\r\n", LIMIT + 1, padded(LIMIT + 1));
    connection.send(format!("{head}Transfer-Encoding: chunked\r\n\r\n{chunk}").as_bytes())?;
    assert_eq!(connection.receive()?.status, 413);
    connection.send(format!("{head}Content-Length: 1000000000000\r\n\r\n").as_bytes())?;
    assert_eq!(connection.receive()?.status, 413);
    Ok(())
}

#[test]
fn slow_clients_are_cut_off_and_idle_ones_are_not() -> Result<()> {
    let mut idle = SHARED.0.connect()?;
    idle.get("/healthz")?;
    let mut silent = TcpStream::connect(SHARED.0.port.to_string())?;
    silent.set_read_timeout(Some(Duration::from_mins(1)))?;
    let (mut in_head, mut in_body) = (SHARED.0.connect()?, SHARED.0.connect()?);
    in_head.get("/healthz")?;
    in_head.send(b"POST /validate HTTP/1.1\r\nHo")?;
    in_body.send(b"POST /validate HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n{")?;

    assert_eq!(silent.read(&mut [0])?, 0);
    let cut = in_head.receive().err().map(|error| error.to_string()).unwrap_or_default();
    ensure!(cut.contains("closed"), "{cut}");
    assert_eq!(in_body.receive()?.status, 408);
    assert_eq!(idle.get("/healthz")?.status, 200);
    Ok(())
}

#[test]
fn a_refusal_is_counted_and_logged_with_text_as_text() -> Result<()> {
    let webhook = &SHARED.0;
    let mut odd = review("pci", "a\"\nb");
    odd["request"]["uid"] = "logged".into();
    let response = webhook.connect()?.review(&odd)?;
    assert_eq!(
        response["auditAnnotations"],
        json!({"codes": "export-forbidden", "guardrails": "pci", "verdict": "refused"})
    );
    odd["request"]["kind"]["kind"] = "Unheard".into();
    webhook.connect()?.review(&odd)?;

    let log = webhook.process.log();
    let lines = log.lines().filter(|line| line.contains("logged")).map(serde_json::from_str);
    let [line]: [Value; 1] = lines.collect::<Result<Vec<_>, _>>()?.try_into().unwrap();
    assert_eq!([&line["name"], &line["user"], &line["verdict"]], ["a\"\nb", "dev", "refused"]);
    assert!(webhook.metric(r#"refusals_total{code="export-forbidden"}"#)? > 0);
    assert_eq!(
        webhook.metric(r#"reviews_total{kind="other",operation="CREATE",verdict="allowed"}"#)?,
        1
    );
    assert_eq!(webhook.metric("ready")?, 1);
    // An alert sees the first failure only if its counter was there before.
    for cause in ["busy", "deadline", "engine", "lookup", "not-ready"] {
        webhook.metric(&format!(r#"failures_total{{cause="{cause}"}}"#))?;
    }
    assert_eq!(webhook.metric(r#"confirmations_total{result="failed"}"#)?, 0);
    Ok(())
}

#[test]
fn admit_and_serve_give_the_same_answer_from_files_as_from_a_cluster() -> Result<()> {
    let forbidden = review("pci", "absent");
    let expected = SHARED.0.connect()?.review(&forbidden)?;
    let outcome = run(&["admit", INPUT, "--cluster=east"], &forbidden.to_string())?;
    assert_eq!(
        (outcome.code, &serde_json::from_str::<Value>(&outcome.stdout)?["response"]),
        (Some(1), &expected)
    );
    assert_eq!(
        Webhook::plain(&[INPUT, "--cluster=east"])?.connect()?.review(&forbidden)?,
        expected
    );
    Ok(())
}

#[test]
fn what_cannot_run_says_why() -> Result<()> {
    let listen = Port::reserve()?;
    let listen = format!("--listen={listen}");
    let kubeconfig = format!("--kubeconfig={}", SHARED.1.admin().kubeconfig.display());
    for (arguments, words) in [
        (&["admit", INPUT][..], "the review is malformed"),
        (&["serve", INPUT], "the clusters `east` and `west`"),
        (&["serve", INPUT, "--cluster=north"], "there is no cluster `north`"),
        (
            &["serve", INPUT, "-fnorth=tests/tests/webhook/cluster.yaml", "--cluster=north"],
            "does not declare",
        ),
        (&["serve", "--kubeconfig=absent"], "cannot use the kubeconfig `absent`"),
        (
            &["serve", &kubeconfig, &listen, "--cluster=north"],
            "does not declare the cluster `north`",
        ),
    ] {
        let outcome = run(arguments, "")?;
        assert_eq!(outcome.code, Some(2));
        says(&outcome.stderr, words)?;
    }
    Ok(())
}
