//! An upgrade of Istio by revisions, with the objects of Istio's own chart and the RBAC of ours.

use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use exportgate_tests::controller::Controller;
use exportgate_tests::daemon::eventually;
use exportgate_tests::istio::Member::Primary;
use exportgate_tests::istio::istiod_chart;
use serde_json::{Value, json};

use crate::manifests::{EXPORT_TO, namespace, policy, service, text};
use crate::stage::Stage;

const TAG: [&str; 2] = ["revision-tags-mwc.yaml", "revision-tags-svc.yaml"];

#[test]
fn the_controller_follows_the_default_revision() -> Result<()> {
    let stage = Stage::start(&[Primary("local")], &[("REVISION", "new")])?;
    let (server, admin) = (&stage.clusters[0].server, stage.clusters[0].server.admin());
    let kubectl = |line: &str| admin.kubectl(&line.split(' ').collect::<Vec<_>>())?.ok();
    let install = |templates: &[&str], revision: &str, default: &str| {
        let values = [
            &format!("revision={revision}"),
            "revisionTags={default}",
            &format!("meshConfig.defaultServiceExportTo={{{default}}}"),
        ];
        admin.apply(&istiod_chart(templates, &values)?)?.ok()
    };
    // The controller annotates a Service only where its decision differs from the default.
    let await_annotations = |wanted: Value| {
        eventually("the annotations follow", || {
            let services = server.list("v1", "Service")?;
            let annotations = services.iter().map(|it| {
                (text(&it["metadata"]["name"]), it["metadata"]["annotations"][EXPORT_TO].clone())
            });
            let found: Value = annotations.filter(|it| !it.1.is_null()).collect();
            ensure!(found == wanted, "they are {found}");
            Ok(())
        })
    };
    let (by_old, by_new) = (json!({"front": "*", "search": "*"}), json!({"cart": "shop"}));

    let chart = "install exportgate host/chart -n exportgate --create-namespace --set=webhook.enabled=false,controller.dryRun=false";
    admin.helm(&chart.split(' ').collect::<Vec<_>>())?.ok()?;
    install(&["configmap.yaml"], "old", ".")?;
    server.apply_all(&[
        namespace("shop", &json!({})),
        namespace("web", &json!({})),
        policy("shop/default", &json!({"exportTo": ["."]})),
        policy("web/default", &json!({"exportTo": ["*"]})),
        service("shop/cart"),
        service("web/front"),
    ])?;
    let account = server.service_account("exportgate", "exportgate-controller")?;
    let controller = Controller::start(&account, &["--lease-namespace=exportgate"])?;
    await_annotations(json!({"front": "*"}))?;
    let elsewhere =
        account.kubectl(&["auth", "can-i", "list", "configmaps", "--namespace=shop"])?;
    assert_eq!(elsewhere.stdout, "no\n");

    // With no tag, the older revision stays in charge. The API server dates objects in seconds.
    thread::sleep(Duration::from_secs(1));
    install(&["configmap.yaml"], "new", "*")?;
    controller.await_log("`istio-system/istio-new` has other `defaultServiceExportTo`")?;
    server.apply_all(&[service("web/search")])?;
    await_annotations(by_old.clone())?;

    install(&TAG, "new", "*")?;
    await_annotations(by_new.clone())?;
    assert_eq!(stage.exportgate("render --target=kubernetes --plan")?.ok()?, "");

    // Each of the tag's two objects is enough by itself.
    kubectl("delete mutatingwebhookconfiguration istio-revision-tag-default")?;
    install(&TAG[1..], "old", ".")?;
    await_annotations(by_old.clone())?;
    install(&TAG[1..], "new", "*")?;
    await_annotations(by_new.clone())?;
    kubectl("delete service istiod-revision-tag-default -n istio-system")?;
    await_annotations(by_old.clone())?;
    install(&TAG[..1], "new", "*")?;
    await_annotations(by_new.clone())?;
    kubectl("delete mutatingwebhookconfiguration istio-revision-tag-default")?;
    await_annotations(by_old)?;

    kubectl("delete configmap istio-old -n istio-system")?;
    await_annotations(by_new)?;
    assert!(
        !controller.log().contains("widening nothing in the cluster, since there"),
        "{}",
        controller.log()
    );
    stage.start_pods(&["shop", "web"])?;
    stage.settle()?;
    let sent = stage.sent_endpoints(&["shop", "web"])?;
    let seen: Vec<Vec<_>> = sent.values().map(|services| services.keys().collect()).collect();
    assert_eq!(seen, [&["shop/cart", "web/front", "web/search"][..], &["web/front", "web/search"]]);
    Ok(())
}
