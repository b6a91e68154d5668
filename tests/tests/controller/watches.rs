//! A watch that is behind exports nothing past a guardrail, and no two controllers lead at once.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use exportgate_tests::controller::Controller;
use exportgate_tests::daemon::eventually;
use exportgate_tests::kubernetes::Fault::{Answer, Delay, Drop, Expire, Hang, Silence};
use exportgate_tests::kubernetes::FaultProxy;
use exportgate_tests::kubernetes::Traffic::{Read, Watch};
use serde_json::{Value, json};

use crate::rig::{Rig, export, guardrail, guardrail_on, namespace, policy, service, with};

const GUARDRAILS: &str = "exportguardrails";

fn auto() -> [Value; 2] {
    [namespace("istio-system"), policy("istio-system/default", &json!({"export": "Auto"}))]
}

fn creations(controller: &Controller) -> Result<u64> {
    controller.metric("writes_total", &["ServiceExport", "create", "\"ok\""])
}

#[test]
fn nothing_is_exported_past_a_guardrail_that_the_watch_does_not_bring() -> Result<()> {
    let rig = Rig::bare()?;
    let proxy = FaultProxy::start(&rig.server)?;
    let rig = rig.with_webhook(Some(&proxy))?;
    let controller = rig.controller_behind(Some(&proxy), &[])?;
    let by_label = json!({"namespaceSelector": {"matchLabels": {"pci": "true"}}, "limits": {"export": "Never", "exportTo": ["."]}});
    rig.apply(&[&auto()[..], &[guardrail("pci", &by_label)]].concat())?;

    let slow = Delay(Duration::from_secs(3));
    let cases = [
        ("expired", vec![(GUARDRAILS, Watch, Expire), (GUARDRAILS, Read, slow)]),
        ("hanging", vec![(GUARDRAILS, Watch, Hang)]),
        ("silent", vec![(GUARDRAILS, Watch, Silence)]),
        ("late", vec![(GUARDRAILS, Watch, slow)]),
        ("labelled", vec![("namespaces", Watch, Silence)]),
    ];
    for (number, (name, faults)) in (1..).zip(cases) {
        rig.apply(&[namespace(name), service(&format!("{name}/old"))])?;
        controller.await_metric("caches_current", &[], 1)?;
        rig.until(&json!([format!("{name}/old")]), Rig::exports)?;
        for (resource, traffic, fault) in faults {
            proxy.inject(resource, traffic, fault);
        }

        let closed = match name {
            "labelled" => with(namespace(name), "labels", "pci", "true"),
            _ => guardrail_on(name, &json!({"export": "Never", "exportTo": ["."]})),
        };
        rig.force(&closed)?;
        rig.apply(&[service(&format!("{name}/new"))])?;
        rig.admin.apply(&export(&format!("{name}/new")).to_string())?.refused().context(name)?;

        // The fault lasts, and the guardrail is applied all the same.
        rig.until(&json!([]), Rig::exports).with_context(|| controller.log())?;
        rig.until(&json!(name), |rig| Ok(rig.export_to()?[format!("{name}/new")].take()))?;
        assert_eq!(creations(&controller)?, number, "{name}: {}", controller.log());
        proxy.heal();
    }
    Ok(())
}

/// A real one gives these answers for some milliseconds after a restart.
#[test]
fn an_api_server_that_is_starting_takes_no_objects_away() -> Result<()> {
    let rig = Rig::bare()?;
    let proxy = FaultProxy::start(&rig.server)?;
    let rig = rig.with_webhook(Some(&proxy))?;
    let webhook = rig.webhook.as_ref().context("there is no webhook")?;
    let databases =
        json!({"serviceSelector": {"matchLabels": {"tier": "db"}}, "limits": {"export": "Never"}});
    rig.apply(&[guardrail("databases", &databases), namespace("pay")])?;
    rig.apply(&[service("pay/api"), export("pay/api")])?;

    proxy.inject("readyz", Read, Answer(500, "poststarthook failed"));
    proxy.inject("apis", Read, Answer(200, r#"{"groups": []}"#));
    proxy.inject("configmaps", Read, Answer(403, "no role is loaded"));
    for resource in ["serviceexports", "configmaps"] {
        proxy.inject(resource, Watch, Drop);
    }
    for resource in ["serviceexports.multicluster", "configmaps"] {
        eventually("it doubts the API server", || {
            let doubts = |line: &str| line.contains(resource) && line.contains("is not ready");
            ensure!(webhook.process.log().lines().any(doubts), "not about {resource}");
            Ok(())
        })?;
    }
    let relabel = ["label", "service/api", "-n", "pay", "tier=db"];
    let refusal = rig.admin.kubectl(&relabel)?.refused()?;
    assert!(refusal.contains("ServiceExport `pay/api`"), "{refusal}");
    assert!(!webhook.process.log().contains("may not list ConfigMaps"));

    // Once it is ready, its word counts.
    proxy.heal();
    rig.kubectl("delete crd serviceexports.multicluster.x-k8s.io")?;
    eventually("the export is gone", || rig.admin.kubectl(&relabel)?.ok()).map(drop)
}

#[test]
fn while_a_watch_fails_it_narrows_says_so_and_queues_each_service_once() -> Result<()> {
    let rig = Rig::unguarded()?;
    let proxy = FaultProxy::start(&rig.server)?;
    rig.apply(&[&auto()[..], &[namespace("pay"), namespace("shop"), service("pay/api")]].concat())?;
    let mut first = rig.controller(&[])?;
    rig.until(&json!(["pay/api"]), Rig::exports)?;
    first.signal("TERM")?;
    first.wait()?;

    // It starts without ever having seen a policy.
    proxy.inject("serviceexportpolicies", Read, Drop);
    let controller = rig.controller_behind(Some(&proxy), &[])?;
    rig.apply(&[guardrail_on("pay", &json!({"export": "Never"}))])?;
    rig.until(&json!([]), Rig::exports)?;
    assert!(
        rig.until_effect("pay", "Held")?.contains("the watch of `serviceexportpolicies` is behind")
    );
    assert_eq!(
        [controller.metric("caches_current", &[])?, controller.metric("held_scopes", &[])?],
        [0, 1]
    );
    let edits: Vec<_> = (0..200)
        .map(|number| with(service("shop/cart"), "labels", "n", &number.to_string()))
        .collect();
    rig.server.apply_all(&edits)?;
    assert!(controller.metric("queued_tasks", &[])? < 10);
    assert_eq!(creations(&controller)?, 0);

    proxy.heal();
    rig.until(&json!(["shop/cart"]), Rig::exports)?;
    rig.until_effect("pay", "Followed")?;

    // With lists that hang it cannot confirm its rules, and the watches still bring a guardrail.
    proxy.inject(GUARDRAILS, Read, Hang);
    rig.apply(&[service("shop/later")])?;
    controller.await_metric("caches_current", &[], 0)?;
    rig.apply(&[guardrail_on("shop", &json!({"export": "Never"}))])?;
    rig.until(&json!([]), Rig::exports)?;
    assert_eq!(creations(&controller)?, 1);
    Ok(())
}

/// From the time in its log when it began to lead to when it stopped, if it has.
fn reigns(controller: &Controller) -> Result<Vec<(String, String)>> {
    let mut reigns: Vec<(String, String)> = Vec::new();
    for line in controller.log().lines() {
        let line: Value = serde_json::from_str(line)?;
        let time = crate::rig::text(&line["timestamp"]).to_owned();
        match crate::rig::text(&line["message"]) {
            "leading" => reigns.push((time, "never".to_owned())),
            "no longer leading" => reigns.last_mut().context("it never led")?.1 = time,
            _ => {}
        }
    }
    Ok(reigns)
}

#[test]
fn a_deleted_lease_makes_no_second_leader() -> Result<()> {
    let rig = Rig::unguarded()?;
    let proxy = FaultProxy::start(&rig.server)?;
    let quick = ["--lease-duration=6"];
    let first = rig.controller_behind(Some(&proxy), &quick)?;
    first.await_metric("leader", &[], 1)?;
    let second = rig.controller(&quick)?;
    second.await_log("standing by")?;

    let delete =
        || rig.kubectl("delete lease exportgate-controller -n exportgate --ignore-not-found");
    // The leader does not learn of the deletion, and leads until its time is up.
    proxy.inject("leases", Read, Hang);
    delete()?;
    second.await_metric("leader", &[], 1)?;
    proxy.heal();
    let third = rig.controller(&quick)?;
    for _ in 0..12 {
        delete()?;
        eventually("the Lease is back", || rig.get("lease exportgate-controller -n exportgate"))?;
    }
    let replicas = [first, second, third];
    eventually("one leads", || {
        let leaders = replicas.iter().map(|it| it.metric("leader", &[])).sum::<Result<u64>>()?;
        ensure!(leaders == 1, "{leaders} do");
        Ok(())
    })?;

    let mut all = replicas.iter().map(reigns).collect::<Result<Vec<_>>>()?.concat();
    all.sort();
    assert!(all.len() >= 2 && all.windows(2).all(|pair| pair[0].1 <= pair[1].0), "{all:#?}");
    Ok(())
}
