//! Rules that change while Envoy runs: by a new configuration, as under Istio, or by the clock.

use std::fs;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;

use anyhow::ensure;
use exportgate_tests::daemon::eventually;
use exportgate_tests::envoy::render;
use exportgate_tests::lapse::sees_it_lapse;
use serde_json::{Value, json};

use crate::rig::{CART, EAST, Plan, Rig, configure, proxy};

const OPEN_DB: &str = "
apiVersion: v1
kind: Service
metadata: {name: db, namespace: shop}
";

/// Ends the load even if an assertion fails.
struct Stop<'a>(&'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::SeqCst);
    }
}

#[test]
fn updates_under_load_fail_no_call_and_a_bad_one_changes_nothing() {
    let mut plan = Plan::new("--role=gateway +tls +upstream");
    let folder = tempfile::tempdir().unwrap();
    let file = |name| folder.path().join(name);
    fs::write(file("db.yaml"), OPEN_DB).unwrap();
    let config =
        |more: &[&str]| render("filter", &[&EAST, more, &["--role=gateway"]].concat()).unwrap();
    let closed = config(&[]);
    let open = config(&[&format!("--filename=east={}", file("db.yaml").display())]);

    let slot = &mut proxy(&mut plan.bootstrap)["http_filters"][0];
    let discovery = json!({
        "config_source": {"path_config_source": {"path": file("filter.json")}},
        "type_urls": [slot["typed_config"]["@type"]],
    });
    let mut filter =
        std::mem::replace(slot, json!({"name": "exportgate", "config_discovery": discovery}));
    filter["@type"] = "type.googleapis.com/envoy.config.core.v3.TypedExtensionConfig".into();
    let mut publish = |config: &Value| {
        configure(&mut filter, config);
        fs::write(file("next.json"), json!({"resources": [filter]}).to_string()).unwrap();
        fs::rename(file("next.json"), file("filter.json")).unwrap();
    };
    publish(&closed);
    plan.bootstrap["node"] = json!({"id": "test", "cluster": "test"});
    let rig = plan.start();

    let (is_over, calls) = (AtomicBool::new(false), AtomicUsize::new(0));
    let connect = |caller| rig.caller(caller).connect(rig.address).unwrap();
    thread::scope(|scope| {
        let _stop = Stop(&is_over);
        for (caller, status) in [("web/frontend@west", 200), ("pay/frontend@west", 403)] {
            let (mut connection, is_over, calls) = (connect(caller), &is_over, &calls);
            scope.spawn(move || {
                while !is_over.load(Ordering::SeqCst) {
                    assert_eq!(connection.get(CART, &[]).unwrap().status, status);
                    calls.fetch_add(1, Ordering::SeqCst);
                }
            });
        }
        let mut connection = connect("web/frontend@west");
        let mut await_status = |wanted| {
            let before = calls.load(Ordering::SeqCst);
            eventually("the update holds, on a connection from before it", || {
                ensure!(connection.get("db.shop", &[])?.status == wanted, "it does not yet");
                ensure!(calls.load(Ordering::SeqCst) > before + 20, "there is no load");
                Ok(())
            })
            .unwrap();
        };
        await_status(403);
        for (config, status) in [(&open, 200), (&closed, 403), (&open, 200)] {
            publish(config);
            await_status(status);
        }
        publish(&json!({"version": 2}));
        eventually("Envoy rejects it", || {
            ensure!(rig.envoy.counter("exportgate.update_rejected")? == 1, "it has not yet");
            Ok(())
        })
        .unwrap();
        await_status(200);
        publish(&closed);
        await_status(403);
    });
    let line =
        "exportgate rejects its configuration: its format is version 2, and this module reads 1";
    assert!(rig.envoy.process.log().contains(line));
}

#[test]
fn an_exception_lapses_in_a_running_proxy_with_no_new_configuration() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("guardrail.json");
    let start = |until| {
        let exception = json!({"serviceSelector": {"names": ["cart"]}, "until": until});
        let guardrail = json!({
            "apiVersion": "exportgate.io/v1alpha1", "kind": "ExportGuardrail",
            "metadata": {"name": "stay"},
            "spec": {"limits": {"export": "Never"}, "except": [exception]},
        });
        fs::write(&file, guardrail.to_string())?;
        let flags = format!("--role=gateway +tls +upstream --filename={}", file.display());
        Ok(Plan::new(&flags).start())
    };
    let call = |rig: &Rig| rig.get(&rig.caller("web/frontend@west"), CART, &[]);
    let rig = sees_it_lapse(start, |rig| Ok(call(rig) == "Allowed")).unwrap();
    assert_eq!(call(&rig), "NotExported");
}
