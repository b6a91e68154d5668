//! Tiny engine modules that misbehave, which `--module` loads in place of the real one.

use std::fs;

use anyhow::Result;
use exportgate_tests::daemon::eventually;
use exportgate_tests::kubernetes::Outcome;
use exportgate_tests::webhook::Webhook;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::{review, says};

const INPUT: &str = "--filename=tests/tests/webhook/cluster.yaml";
pub(crate) const LOOP: &str = "(loop $ever (br $ever))";

/// A module that takes any rules and allows any review, but does `mischief` first if the review has
/// a `!`. It stays broken after that, so only a new instance answers again.
pub(crate) fn module(mischief: &str) -> Result<NamedTempFile> {
    let response = |uid| {
        let response = json!({"uid": uid, "allowed": true});
        json!({"ok": {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}})
    };
    let (loaded, allowed, foreign) =
        (r#"{"ok":null}"#, response("1").to_string(), response("2").to_string());
    let caveats = r#"{"ok":{"findings":[]}}"#;
    let (loaded_length, length, no_caveats) =
        (loaded.len(), allowed.len(), 128 << 32 | caveats.len());
    compile(&format!(
        r#"(module
          (memory (export "memory") 2)
          (data (i32.const 0) {loaded:?})
          (data (i32.const 128) {caveats:?})
          (data (i32.const 256) {allowed:?})
          (data (i32.const 512) {foreign:?})
          (global $end (mut i32) (i32.const 0))
          (global $broken (mut i32) (i32.const 0))
          (func (export "exportgate_abi_version") (result i32) (i32.const 1))
          (func (export "exportgate_request") (param $length i32) (result i32)
            (global.set $end (i32.add (i32.const 1024) (local.get $length)))
            (i32.const 1024))
          (func $at (param $address i64) (result i64)
            (i64.or (i64.shl (local.get $address) (i64.const 32)) (i64.const {length})))
          (func $recurse (call $recurse))
          (func (export "exportgate_call") (result i64)
            (if (i32.eq (i32.load8_u (i32.const 1026)) (i32.const 0x63))
              (then (return (i64.const {no_caveats}))))
            (if (i32.ne (i32.load8_u (i32.const 1026)) (i32.const 0x61))
              (then (return (i64.const {loaded_length}))))
            (loop $scan
              (global.set $end (i32.sub (global.get $end) (i32.const 1)))
              (if (i32.eq (i32.load8_u (global.get $end)) (i32.const 0x21))
                (then (global.set $broken (i32.const 1))))
              (br_if $scan (i32.gt_u (global.get $end) (i32.const 1024))))
            (if (global.get $broken) (then {mischief}))
            (call $at (i64.const 256))))"#
    ))
}

fn compile(text: &str) -> Result<NamedTempFile> {
    let file = NamedTempFile::new()?;
    fs::write(&file, wat::parse_str(text)?)?;
    Ok(file)
}

fn flags(module: &NamedTempFile) -> [&str; 5] {
    [INPUT, "--cluster=east", "--memory=8", "--module", module.path().to_str().unwrap()]
}

pub(crate) fn serve(module: &NamedTempFile, more: &[&str]) -> Result<Webhook> {
    Webhook::plain(&[&flags(module), more].concat())
}

pub(crate) fn message(response: &Value) -> &str {
    response["status"]["message"].as_str().unwrap_or_default()
}

#[test]
fn a_fault_refuses_that_one_request_and_the_next_is_served() -> Result<()> {
    for (mischief, cause, words) in [
        (LOOP, "deadline", "it ran past its deadline"),
        ("(loop $more (drop (memory.grow (i32.const 16))) (br $more))", "engine", "growing memory"),
        ("unreachable", "engine", "unreachable"),
        ("(call $recurse)", "engine", "call stack exhausted"),
        ("(return (call $at (i64.const 0xffffff00)))", "engine", "outside its memory"),
        ("(return (call $at (i64.const 1)))", "engine", "response is invalid"),
        ("(return (call $at (i64.const 512)))", "engine", "answered another review"),
    ] {
        let module = module(mischief)?;
        let deadline = if cause == "deadline" { "--deadline=1" } else { "--deadline=9" };
        let webhook = serve(&module, &[deadline, "--concurrency=1"])?;
        let mut connection = webhook.connect()?;
        for _ in 0..2 {
            let refusal = connection.review(&review("shop", "!"))?;
            assert_eq!((&refusal["uid"], &refusal["allowed"]), (&json!("1"), &json!(false)));
            says(message(&refusal), words)?;
            assert_eq!(connection.review(&review("shop", "cart"))?["allowed"], true, "{mischief}");
        }
        assert_eq!(webhook.metric(&format!("failures_total{{cause={cause:?}}}"))?, 2);

        let mut admit = exportgate_tests::exportgate();
        let outcome = Outcome::of(
            admit.args(["admit", deadline]).args(flags(&module)),
            &review("shop", "!").to_string(),
        )?;
        assert_eq!(outcome.code, Some(1));
        says(&outcome.stdout, words)?;
    }
    Ok(())
}

#[test]
fn a_fault_refuses_neither_a_deletion_nor_anything_in_an_audit() -> Result<()> {
    let module = module("unreachable")?;
    let mut deletion = review("shop", "!");
    deletion["request"]["operation"] = "DELETE".into();
    assert_eq!(serve(&module, &[])?.connect()?.review(&deletion)?["allowed"], true);
    let audited = serve(&module, &["--audit"])?.connect()?.review(&review("shop", "!"))?;
    assert_eq!(audited["allowed"], true);
    says(&audited["warnings"].to_string(), "would be refused: [not-judged]")?;

    let mut admit = exportgate_tests::exportgate();
    admit.args(["admit", "--audit"]).args(flags(&module));
    says(&Outcome::of(&mut admit, &review("shop", "!").to_string())?.ok()?, "would be refused")
}

#[test]
fn without_a_verdict_the_controllers_write_is_left_to_the_failure_policy() -> Result<()> {
    let module = module("unreachable")?;
    let fatal = review("shop", "!");
    for (user, status) in [("--controller-user=dev", 503), ("--controller-user=other", 200)] {
        let webhook = serve(&module, &[user])?;
        let reply = webhook.connect()?.post("/validate", &fatal.to_string())?;
        assert_eq!(reply.status, status);
        says(&reply.body, "the engine failed")?;
    }
    Ok(())
}

#[test]
fn no_more_engines_run_than_allowed_and_the_server_stays_responsive() -> Result<()> {
    let module = module(LOOP)?;
    let webhook = serve(&module, &["--concurrency=1", "--deadline=1"])?;
    let mut connections = (0..4).map(|_| webhook.connect()).collect::<Result<Vec<_>>>()?;
    for connection in &mut connections {
        connection.send(&connection.request(
            "POST",
            "/validate",
            &review("shop", "!").to_string(),
        ))?;
    }
    assert_eq!(webhook.connect()?.get("/healthz")?.status, 200);
    let replies =
        connections.iter_mut().map(|each| Ok(each.receive()?.body)).collect::<Result<Vec<_>>>()?;
    assert!(replies.iter().all(|reply| reply.contains(r#""allowed":false"#)), "{replies:#?}");
    says(&replies.concat(), "every engine is busy")
}

#[test]
fn a_request_that_is_under_way_is_answered_before_the_server_stops() -> Result<()> {
    let module = module("")?;
    let mut webhook = serve(&module, &[])?;
    let mut connection = webhook.connect()?;
    let body = review("shop", "cart").to_string();
    let head = format!(
        "POST /validate HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nContent-Length: {}\r\n\r\n",
        body.len()
    );
    connection.send(head.as_bytes())?;
    assert_eq!(connection.receive()?.status, 100);
    webhook.process.signal("TERM")?;
    eventually("it takes no more connections", || {
        webhook.connect().err().ok_or(anyhow::anyhow!("it does"))
    })?;
    connection.send(body.as_bytes())?;
    says(&connection.receive()?.body, r#""allowed":true"#)?;
    assert_eq!(webhook.process.wait()?.code(), Some(0));
    Ok(())
}

#[test]
fn while_it_drains_it_is_not_ready_but_goes_on_judging() -> Result<()> {
    let module = module("")?;
    let webhook = serve(&module, &["--drain=600"])?;
    webhook.process.signal("TERM")?;
    eventually("it is not ready", || says(&webhook.connect()?.get("/readyz")?.body, "stopping"))?;
    assert_eq!(webhook.connect()?.review(&review("shop", "cart"))?["allowed"], true);
    Ok(())
}

#[test]
fn a_module_that_is_no_engine_is_refused_at_the_start() -> Result<()> {
    let version =
        |body| format!(r#"(module (func (export "exportgate_abi_version") (result i32) {body}))"#);
    for (text, words) in [
        (r#"(module (import "env" "clock" (func)))"#.to_owned(), "imports `clock`"),
        (version("(i32.const 99)".to_owned()), "its ABI has version 99"),
        (version(format!("{LOOP} (i32.const 1)")), "ran past its deadline"),
        ("(module (memory 1000))".to_owned(), "growing memory"),
    ] {
        let (module, mut serve) = (compile(&text)?, exportgate_tests::exportgate());
        let outcome =
            Outcome::of(serve.args(["serve", "--deadline=0.1"]).args(flags(&module)), "")?;
        assert_eq!(outcome.code, Some(2));
        says(&outcome.stderr, words)?;
    }
    Ok(())
}
