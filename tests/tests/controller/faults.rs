//! Whatever breaks, the end state is right and nothing unmanaged is touched.

use anyhow::{Result, ensure};
use exportgate_tests::daemon::eventually;
use serde_json::{Value, json};

use crate::rig::{
    EXPORT_TO, INVALID, Rig, export, guardrail, invalid_guardrail, invalid_policy, name_of,
    namespace, object, policy, service, text, with,
};

const SERVICES: usize = 60;

fn is_owners(object: &Value) -> bool {
    name_of(object) == "shop/own"
}

fn shop(export: &str, export_to: &str) -> Value {
    policy("shop/default", &json!({"export": export, "exportTo": [".", export_to]}))
}

/// Waits until all Services are as `shop` says, but for the one that its owner has marked.
fn until_all(rig: &Rig, exported: bool, export_to: &str) -> Result<()> {
    let names = || (0..SERVICES).map(|number| format!("shop/s{number:03}"));
    let annotations =
        names().map(|name| (name, export_to)).chain([("shop/own".to_owned(), "audit")]);
    rig.until(&annotations.collect(), Rig::export_to)?;
    rig.until(&names().filter(|_| exported).collect(), Rig::exports)?;
    rig.until_nothing_is_left_to_apply()
}

#[test]
fn it_survives_being_killed_a_handover_and_a_restart_of_the_api_server() -> Result<()> {
    let mut rig = Rig::enforcing()?;
    rig.apply(&[
        namespace("shop"),
        with(service("shop/own"), "annotations", EXPORT_TO, "audit"),
        export("shop/own"),
    ])?;
    rig.apply(&(0..SERVICES).map(|n| service(&format!("shop/s{n:03}"))).collect::<Vec<_>>())?;
    let untouched = rig.versions(is_owners)?;
    let quick = ["--lease-duration=6"];
    let first = rig.controller(&quick)?;
    first.await_metric("leader", &[], 1)?;
    let mut second = rig.controller(&quick)?;
    second.await_log("standing by")?;
    second.get("/readyz")?;

    // The last Service cannot be exported yet, so the work is unfinished when the leader dies.
    let obstacle = Obstacle::put(&rig, &format!("s{:03}", SERVICES - 1))?;
    rig.apply(&[shop("Auto", "web")])?;
    first.await_log("create ServiceExport")?;
    drop(first);
    obstacle.lift()?;
    until_all(&rig, true, "shop,web")?;

    let third = rig.controller(&["--lease-duration=600"])?;
    third.await_log("standing by")?;
    assert_eq!(third.metric("writes_total", &[])?, 0, "a replica that stands by writes nothing");
    rig.apply(&[shop("Manual", "zone")])?;
    second.await_log("delete ServiceExport")?;
    second.signal("TERM")?;
    assert!(second.wait()?.success());
    until_all(&rig, false, "shop,zone")?;

    // Its Lease would last ten minutes, so only giving it up lets the next one in.
    third.await_metric("leader", &[], 1)?;
    let fourth = rig.controller(&quick)?;
    third.signal("TERM")?;
    fourth.await_metric("leader", &[], 1)?;

    rig.apply(&[shop("Auto", "web")])?;
    fourth.await_log("create ServiceExport")?;
    rig.server.stop();
    fourth.await_log("no longer leading")?;
    rig.server.resume()?;
    until_all(&rig, true, "shop,web")?;
    rig.apply(&[guardrail("closed", &json!({"limits": {"export": "Never"}}))])?;
    until_all(&rig, false, "shop,web")?;
    assert_eq!(rig.versions(is_owners)?, untouched);
    Ok(())
}

#[test]
fn an_invalid_rule_holds_its_scope_and_a_refused_write_is_retried() -> Result<()> {
    let rig = Rig::enforcing()?;
    let condition = |rule: &'static str, index: usize, field: &'static str| {
        move |rig: &Rig| Ok(rig.status(rule)?["conditions"][index][field].take())
    };
    rig.apply(&["istio-system", "shop", "web"].map(namespace))?;
    rig.apply(&[policy("istio-system/default", &json!({"export": "Auto"})), shop("Auto", "web")])?;
    rig.apply(&["shop/cart", "web/front"].map(service))?;
    let controller = rig.controller(&[])?;
    rig.until(&json!(["shop/cart", "web/front"]), Rig::exports)?;

    rig.force(&invalid_policy("shop/default"))?;
    rig.until(&json!("False"), condition("shop/default", 0, "status"))?;
    let why = condition("shop/default", 0, "message")(&rig)?;
    assert!(text(&why).contains(INVALID), "{why}");
    let in_shop =
        |it: &Value| it["metadata"]["namespace"] == "shop" && it["kind"] != "ServiceExportPolicy";
    rig.apply(&[service("shop/later")])?;
    let held = rig.versions(in_shop)?;
    rig.apply(&[service("web/later")])?;
    rig.until(&json!(["shop/cart", "web/front", "web/later"]), Rig::exports)?;
    controller.await_metric("services", &[], 5)?;
    controller.await_metric("pending_services", &[], 0)?;
    assert_eq!(rig.versions(in_shop)?, held);

    // A guardrail holds the whole cluster.
    rig.force(&invalid_guardrail("broken"))?;
    rig.until(&json!("Held"), condition("istio-system/default", 1, "reason"))?;
    controller
        .await_log("widening nothing in the cluster, since ExportGuardrail `broken` is invalid")?;
    rig.kubectl("delete sep default -n shop")?;
    rig.apply(&[shop("Never", "web"), service("web/last")])?;
    rig.until(&json!("True"), condition("shop/default", 0, "status"))?;
    controller.await_metric("services", &[], 6)?;
    assert_eq!(controller.metric("pending_services", &[])?, 0);
    assert_eq!(rig.exports()?, json!(["shop/cart", "web/front", "web/later"]));

    let obstacle = Obstacle::put(&rig, "last")?;
    rig.kubectl("delete egr broken")?;
    rig.until(&json!(["web/front", "web/later"]), Rig::exports)?;
    eventually("the write is tried again", || {
        ensure!(controller.log().matches("cannot create ServiceExport web/last").count() >= 3);
        Ok(())
    })?;
    let events = rig.events("last")?;
    assert!(
        matches!(events.as_array().map(Vec::as_slice), Some([only]) if text(only).starts_with("WriteFailed: ")),
        "{events}"
    );
    let why = rig.until_effect("istio-system/default", "WriteFailed")?;
    assert!(why.starts_with("Service `web/last`: cannot create a ServiceExport"), "{why}");
    assert!(rig.kubectl("get sep default -n istio-system")?.contains("False      WriteFailed"));
    controller.await_metric("failures", &[], 1)?;
    obstacle.lift()?;
    rig.until(&json!(["web/front", "web/last", "web/later"]), Rig::exports)?;
    rig.until_effect("istio-system/default", "Followed")?;
    controller.await_metric("rules_not_in_effect", &[], 0)
}

#[test]
fn it_pauses_while_the_guardrails_cannot_be_watched() -> Result<()> {
    let rig = Rig::unguarded()?;
    rig.apply(&[namespace("shop"), shop("Auto", "web"), service("shop/cart")])?;
    let controller = rig.controller(&[])?;
    rig.until(&json!(["shop/cart"]), Rig::exports)?;

    rig.kubectl("delete crd exportguardrails.exportgate.io")?;
    controller.await_metric("caches_current", &[], 0)?;
    rig.apply(&[service("shop/later")])?;
    controller.await_log(
        "widening nothing in the cluster, since the watch of `exportguardrails` is behind",
    )?;
    // A controller that went on would have written long before the watch has failed thrice more.
    let failures = || controller.metric("watch_failures_total", &["exportguardrails"]);
    let before = failures()?;
    eventually("the watch is tried again", || {
        ensure!(failures()? >= before + 3);
        Ok(())
    })?;
    assert_eq!(rig.exports()?, json!(["shop/cart"]));

    rig.server.install_crds()?;
    rig.until(&json!(["shop/cart", "shop/later"]), Rig::exports)?;
    controller.await_metric("caches_current", &[], 1)
}

/// An admission policy that refuses the ServiceExports of one name.
struct Obstacle<'r>(&'r Rig);

impl<'r> Obstacle<'r> {
    fn put(rig: &'r Rig, name: &str) -> Result<Self> {
        let rule = json!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["serviceexports"]});
        let refusal = json!({"expression": format!("object.metadata.name != '{name}'"), "message": "in the way"});
        let admission =
            |kind, spec| object("admissionregistration.k8s.io/v1", kind, "obstacle", spec);
        rig.apply(&[
            admission(
                "ValidatingAdmissionPolicy",
                &json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [refusal]}),
            ),
            admission(
                "ValidatingAdmissionPolicyBinding",
                &json!({"policyName": "obstacle", "validationActions": ["Deny"]}),
            ),
        ])?;
        let probe = export(&format!("default/{name}")).to_string();
        eventually("the obstacle is in place", || {
            let refusal = rig
                .admin
                .kubectl_with(&["create", "--dry-run=server", "-f", "-"], &probe)?
                .refused()?;
            ensure!(refusal.contains("in the way"), refusal);
            Ok(Self(rig))
        })
    }

    fn lift(self) -> Result<()> {
        self.0.kubectl("delete validatingadmissionpolicybinding obstacle").map(drop)
    }
}
