//! Nothing that a tenant stores holds up a withdrawal, in its own namespace or in another.

use anyhow::{Result, ensure};
use exportgate_core::filter::{Event, Filter, Proxy, Step};
use exportgate_tests::daemon::eventually;
use serde_json::{Value, json};

use crate::istio::{mesh_config, plugins};
use crate::rig::{
    EXPORT_TO, Rig, export, guardrail, guardrail_on, invalid_policy, mesh, namespace, policy,
    service, with,
};

/// Two clusters with a filter, in which every namespace has one exported Service.
pub(crate) fn populate(rig: &Rig, namespaces: &[&str]) -> Result<()> {
    rig.server.install_foreign_crd("WasmPlugin", "extensions.istio.io", &["v1alpha1"])?;
    let clusters = json!([{"name": "east", "trustDomains": ["east"]}, {"name": "west", "trustDomains": ["west"]}]);
    let mut objects = vec![
        namespace("istio-system"),
        mesh(
            &json!({"profile": "MCS", "clusters": clusters, "filter": {"url": "oci://registry.example/filter:1"}}),
        ),
        policy("istio-system/default", &json!({"export": "Auto"})),
    ];
    objects.extend(
        namespaces.iter().flat_map(|name| [namespace(name), service(&format!("{name}/api"))]),
    );
    rig.apply(&objects)
}

/// A connection from 10.0.0.1 with this SNI.
struct Handshake(String);

impl Proxy for Handshake {
    fn property(&self, path: &[&str]) -> Option<Vec<u8>> {
        match path {
            ["connection", "requested_server_name"] => Some(self.0.clone().into()),
            ["source", "address"] => Some("10.0.0.1:1".into()),
            _ => None,
        }
    }

    fn set_property(&self, _: &str, _: &[u8]) {}

    fn header(&self, _: &str) -> Option<Vec<u8>> {
        None
    }

    fn count(&self, _: usize) {}
}

/// Those of `services`, each `NAMESPACE/NAME`, that the filter lets through the east-west gateway.
pub(crate) fn open_at_gateway(rig: &Rig, services: &[&str]) -> Result<Value> {
    let plugin = rig.get("wasmplugin exportgate-passthrough -n istio-system")?;
    let filter = Filter::new(
        plugin["spec"]["pluginConfig"].to_string().as_bytes(),
        &Handshake(String::new()),
    )?;
    let is_open = |service: &&&str| {
        let (namespace, name) = service.split_once('/').unwrap();
        let sni = format!("outbound_.80_._.{name}.{namespace}.svc.cluster.local");
        filter.on(Event::CallerData, &Handshake(sni)) == Step::Pass
    };
    Ok(services.iter().filter(is_open).copied().collect())
}

/// A patch that stores a date which is past what the libraries read.
pub(crate) fn last_date(api_version: &str) -> Value {
    let entry = json!({
        "manager": "tenant", "operation": "Update", "apiVersion": api_version, "time": "9999-12-31T23:59:59Z",
        "fieldsType": "FieldsV1", "fieldsV1": {"f:metadata": {"f:labels": {"f:tenant": {}}}},
    });
    json!({"metadata": {"managedFields": [entry]}})
}

/// A policy of so many thousand globs.
pub(crate) fn globs(name: &str, thousands: usize) -> Value {
    let names = |list| json!({"names": (0..1000).map(|number| format!("*-{list}x{number}")).collect::<Value>()});
    policy(name, &json!({"exportToSelectors": (0..thousands).map(names).collect::<Value>()}))
}

/// A policy of so many thousand addresses, which lets 10.0.0.1 in.
fn addresses(name: &str, first: usize, thousands: usize) -> Value {
    let address = |list: usize, n: usize| json!({"value": format!("10.{}.{}.{}", first + list, n / 250, n % 250)});
    let entry =
        |list| json!({"sourceAddresses": (0..1000).map(|n| address(list, n)).collect::<Value>()});
    let entries =
        (0..thousands).map(entry).chain([json!({"sourceAddresses": [{"value": "10.0.0.1"}]})]);
    policy(name, &json!({"consumers": entries.collect::<Value>()}))
}

fn never(namespace: &str) -> Value {
    guardrail_on(namespace, &json!({"export": "Never"}))
}

/// Waits until exactly these Services have a managed export and pass the gateway.
fn until_exported(rig: &Rig, all: &[&str], wanted: &[&str]) -> Result<()> {
    rig.until(&json!(wanted), Rig::exports)?;
    rig.until(&json!(wanted), |rig| open_at_gateway(rig, all))
}

#[test]
fn objects_that_are_hard_to_read_stop_neither_daemon_and_escape_no_guardrail() -> Result<()> {
    let mut rig = Rig::enforcing()?;
    let all = ["dates/api", "junk/api", "quiet/api", "template/api"];
    populate(&rig, &["dates", "junk", "quiet", "template"])?;
    rig.apply(&[guardrail("pci", &json!({"namespaceSelector": {"matchLabels": {"pci": "true"}}, "limits": {"export": "Never", "exportTo": ["."]}}))])?;
    let mut first = rig.controller(&[])?;
    until_exported(&rig, &all, &all)?;
    eventually("the sidecars have plugins", || {
        rig.get("wasmplugin exportgate-sidecar-tcp -n junk")
    })?;
    first.signal("TERM")?;
    first.wait()?;

    let (plugin, lease) = ("extensions.istio.io/v1alpha1", "coordination.k8s.io/v1");
    rig.force_patch("service/api -n dates", &last_date("v1"))?;
    rig.force_patch("namespace/dates", &last_date("v1"))?;
    rig.force_patch("wasmplugin/exportgate-sidecar-http -n dates", &last_date(plugin))?;
    rig.force_patch("lease/exportgate-controller -n exportgate", &last_date(lease))?;
    assert!(
        rig.kubectl("get service/api -n dates --show-managed-fields -o json")?
            .contains("9999-12-31")
    );
    let deep = (0..500).fold(json!(1), |inner, _| json!({"a": inner}));
    rig.force_patch(
        "wasmplugin/exportgate-sidecar-tcp -n junk",
        &json!({"spec": {"pluginConfig": deep}}),
    )?;
    rig.force_patch("serviceexport/api -n junk", &json!({"spec": {"exportedLabels": 1}}))?;
    let template = json!({"metadata": {"annotations": {EXPORT_TO: "{{ .x }}"}}});
    rig.force_patch("namespace/template", &template)?;
    rig.force_patch("service/api -n template", &template)?;

    rig.webhook.as_mut().unwrap().restart()?;
    let controller = rig.controller(&[])?;
    rig.webhook.as_mut().unwrap().await_ready()?;
    rig.apply(&[never("quiet")])?;
    until_exported(&rig, &all, &["dates/api", "junk/api", "template/api"])?;
    controller.await_metric("held_scopes", &[], 1)?;
    assert!(
        rig.until_effect("istio-system/default", "Held")?
            .contains("ServiceExport `junk/api` is invalid")
    );

    for name in ["dates", "junk", "template"] {
        rig.force_patch(
            &format!("namespace/{name}"),
            &json!({"metadata": {"labels": {"pci": "true"}}}),
        )?;
    }
    rig.apply(&[service("template/new")])?;
    rig.until(&json!({"dates/api": "dates", "junk/api": "junk", "template/api": "{{ .x }}", "template/new": "~"}), Rig::export_to)?;
    until_exported(&rig, &all, &[])?;
    assert!(
        rig.admin.apply(&export("dates/api").to_string())?.refused()?.contains("guardrail `pci`")
    );
    rig.until(&json!("sidecar"), |rig| {
        Ok(plugins(rig)?["junk/exportgate-sidecar-tcp"]["pluginConfig"]["role"].take())
    })?;
    assert_eq!(
        controller.metric("writes_total", &["result=\"error\""])?,
        0,
        "{}",
        controller.log()
    );

    let mut decide = exportgate_tests::exportgate();
    decide
        .args(["decide", "--context=east=test", "--in-namespace=dates"])
        .env("KUBECONFIG", &rig.admin.kubeconfig);
    let decided = exportgate_tests::kubernetes::Outcome::of(&mut decide, "")?;
    assert!(!decided.stderr.contains("cannot list"), "{decided:?}");
    Ok(())
}

#[test]
fn guardrails_go_on_under_an_invalid_policy_a_missing_mesh_config_and_without_the_webhook()
-> Result<()> {
    let mut rig = Rig::enforcing()?;
    let all = ["pay/api", "shop/api"];
    populate(&rig, &["pay", "shop", "web"])?;
    rig.kubectl("delete service api -n web")?;
    rig.apply(&[mesh_config(&json!({}))])?;
    rig.force_patch("exportmesh/default", &json!({"spec": {"meshConfig": "istio-system/istio"}}))?;
    let controller = rig.controller(&[])?;
    until_exported(&rig, &all, &all)?;

    rig.force(&invalid_policy("pay/default"))?;
    rig.until_effect("pay/default", "Held")?;
    rig.apply(&[never("pay")])?;
    until_exported(&rig, &all, &["shop/api"])?;
    rig.until_effect("pay", "Followed")?;

    let lease = rig.get("lease exportgate-controller -n exportgate")?;
    assert_eq!(lease["metadata"]["annotations"]["exportgate.io/default-service-export-to"], "*");
    rig.kubectl("delete configmap istio -n istio-system")?;
    rig.apply(&[guardrail_on("web", &json!({"exportTo": [".", "shop"]})), service("web/new")])?;
    rig.until(&json!({"web/new": "shop,web"}), Rig::export_to)?;
    assert!(
        rig.until_effect("web", "Held")?.contains("there is no ConfigMap `istio-system/istio`")
    );
    assert_eq!(rig.exports()?, json!(["shop/api"]));
    assert_eq!(
        controller.metric("writes_total", &["result=\"error\""])?,
        0,
        "{}",
        controller.log()
    );

    rig.webhook = None;
    rig.apply(&[guardrail_on("shop", &json!({"export": "Manual", "exportTo": ["."]}))])?;
    until_exported(&rig, &all, &[])?;
    rig.until(&json!({"shop/api": "shop", "web/new": "shop,web"}), Rig::export_to)
}

#[test]
fn large_policies_cost_only_their_own_namespace() -> Result<()> {
    let rig = Rig::enforcing()?;
    let all = ["a/api", "b/api", "globs/api", "heavy/api", "shop/api"];
    populate(&rig, &["a", "b", "globs", "heavy", "shop"])?;
    let controller = rig.controller(&[])?;
    until_exported(&rig, &all, &all)?;

    rig.server.apply_all(&[addresses("a/callers", 1, 14), addresses("b/callers", 21, 14)])?;
    let refusal = rig.server.apply_all(&[globs("globs/many", 10)]).unwrap_err().to_string();
    assert!(
        refusal.contains("[over-budget]") && refusal.contains("--policy-patterns"),
        "{refusal}"
    );
    rig.force(&globs("globs/many", 10))?;
    let callers = json!({"podSelector": {"names": vec!["x".repeat(240); 1000]}});
    for number in 0..26 {
        let heavy = policy(&format!("heavy/p{number}"), &json!({"consumers": vec![&callers; 5]}));
        rig.smuggler()?.kubectl_with(&["create", "--filename=-"], &heavy.to_string())?.ok()?;
    }
    controller.await_metric("held_scopes", &[], 2)?;
    let why = rig.until_effect("globs/many", "Held")?;
    assert!(why.contains("over its budget"), "{why}: {}", controller.log());

    rig.apply(&[never("shop"), never("globs"), never("heavy"), service("a/new")])?;
    rig.until(&json!(["a/api", "a/new", "b/api"]), Rig::exports)?;
    rig.until(&json!(["a/api", "b/api"]), |rig| open_at_gateway(rig, &all))?;
    assert!(
        rig.admin.apply(&export("shop/api").to_string())?.refused()?.contains("guardrail `shop`")
    );
    rig.admin.apply(&service("shop/new").to_string())?.ok()?;

    // A policy that was left out counts again as soon as another makes room for it.
    rig.kubectl("delete sep --all -n heavy")?;
    rig.kubectl("delete sep many -n globs")?;
    rig.force(&globs("globs/first", 3))?;
    rig.until_effect("globs/first", "Followed")?;
    rig.force(&globs("globs/second", 3))?;
    rig.until_effect("globs/second", "Held")?;
    rig.kubectl("delete sep first -n globs")?;
    rig.until_effect("globs/second", "Followed")?;

    // Its addresses take more room in a sidecar's plugin than in the policy.
    rig.server.apply_all(&[addresses("a/callers", 1, 30)])?;
    assert!(
        rig.until_effect("a/callers", "PluginFailed")?
            .contains("`a/exportgate-sidecar-http` would take")
    );
    Ok(())
}

#[test]
fn it_does_not_fight_for_an_import_and_tells_of_what_it_cannot_have() -> Result<()> {
    let rig = Rig::unguarded()?;
    let import =
        with(service("shop/import"), "labels", "multicluster.kubernetes.io/service-name", "cart");
    rig.apply(&[
        namespace("shop"),
        policy("shop/default", &json!({"export": "Auto", "exportTo": ["."]})),
        import,
        service("shop/cart"),
    ])?;
    let controller = rig.controller(&[])?;
    rig.until_nothing_is_left_to_apply()?;
    assert_eq!(rig.export_to()?, json!({"shop/cart": "shop"}));

    // Another controller replaces the import's annotations whenever they change.
    rig.apply(&[guardrail_on("shop", &json!({"exportTo": ["."]}))])?;
    eventually("it backs off, and says why", || {
        rig.force_patch("service/import -n shop", &json!({"metadata": {"annotations": null}}))?;
        let condition = rig.status("shop")?["conditions"][1].take();
        ensure!(condition["reason"] == "WriteUndone", "{condition}");
        Ok(())
    })?;
    rig.until_effect("shop", "Followed")?;

    rig.force_patch(
        "serviceexport/cart -n shop",
        &json!({"metadata": {"finalizers": ["example.com/hold"]}}),
    )?;
    rig.apply(&[never("shop")])?;
    assert!(rig.until_effect("shop", "WriteFailed")?.contains("a finalizer keeps it"));
    rig.force_patch("serviceexport/cart -n shop", &json!({"metadata": {"finalizers": null}}))?;
    rig.until_effect("shop", "Followed")?;

    // The alert rules name only metrics that it has.
    let alerts =
        std::fs::read_to_string(exportgate_tests::checkout().join("host/chart/alerts.yaml"))?;
    for name in alerts.split("exportgate_controller_").skip(1) {
        let name = name.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next().unwrap();
        controller.metric(name, &[])?;
    }
    Ok(())
}
