//! WasmPlugin resources.

use exportgate_core::Error;
use exportgate_core::filter::{Options, Role};
use serde_json::{Value, json};

use crate::proxy::fleet;

fn plugins(mesh: &str, services: &[String], role: Option<Role>) -> Result<Vec<Value>, Error> {
    let objects = [&[format!("ExportMesh default {{{mesh}}}")], services].concat();
    fleet(&objects).wasm_plugins(Some("east"), role, &Options::default())
}

fn services(ids: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    let spec = "{selector: {app: any}, ports: [{port: 80}]}";
    ids.into_iter().map(|id| format!("Service {} {spec}", id.to_string())).collect()
}

fn names(plugins: &[Value]) -> Vec<String> {
    let field = |plugin: &Value, key| plugin["metadata"][key].as_str().unwrap().to_owned();
    plugins.iter().map(|it| format!("{}/{}", field(it, "namespace"), field(it, "name"))).collect()
}

const FILTER: &str = "filter: {url: 'oci://registry.example/filter:1', unknownCluster: local}";

#[test]
fn a_sidecar_gets_only_its_own_namespace_and_the_root_namespace_gets_none() {
    let mesh = format!(
        "{FILTER}, clusters: [{{name: east, gateway: {{namespace: edge}}}}, {{name: west}}]"
    );
    let all = services(["shop/cart", "pay/ledger", "istio-system/istiod"]);
    let plugins = plugins(&mesh, &all, None).unwrap();
    let expected = [
        "edge/exportgate-passthrough",
        "pay/exportgate-sidecar-http",
        "pay/exportgate-sidecar-tcp",
        "shop/exportgate-sidecar-http",
        "shop/exportgate-sidecar-tcp",
    ];
    assert_eq!(names(&plugins), expected);
    let kinds =
        plugins.iter().map(|it| json!([it["spec"]["type"], it["spec"]["match"][0]["mode"]]));
    let expected = json!([["NETWORK", "CLIENT"], ["HTTP", "SERVER"], ["NETWORK", "SERVER"]]);
    assert_eq!(kinds.take(3).collect::<Value>(), expected);
    let shop = plugins[3].to_string();
    assert!(shop.contains("cart") && !shop.contains("ledger") && !shop.contains("pay"), "{shop}");
    assert_eq!(plugins[0]["spec"]["pluginConfig"]["unknownCluster"], "remote");
    assert_eq!(plugins[3]["spec"]["pluginConfig"]["unknownCluster"], "local");
}

#[test]
fn waypoints_are_reached_through_sixteen_services_at_a_time() {
    let all = services((0..17).map(|n| format!("shop/s{n}")));
    let plugins = plugins(&format!("{FILTER}, profile: IstioAmbient"), &all, None).unwrap();
    let targets = plugins.iter().map(|it| it["spec"]["targetRefs"].as_array().unwrap().len());
    assert_eq!(targets.collect::<Vec<_>>(), [16, 16, 1, 1]);
    assert_eq!(names(&plugins)[3], "shop/exportgate-waypoint-2-tcp");
}

#[test]
fn the_export_meshs_settings_are_carried_over() {
    let (cart, digest) = (services(["shop/cart"]), "ab".repeat(32));
    let filter = format!(
        "filter: {{url: x.example/f, sha256: {digest}, imagePullSecret: pull, audit: true}}"
    );
    let spec = &plugins(&filter, &cart, None).unwrap()[0]["spec"];
    let found = json!([spec["sha256"], spec["imagePullSecret"], spec["failStrategy"]]);
    assert_eq!(found, json!([digest, "pull", "FAIL_OPEN"]));
    assert_eq!(spec["pluginConfig"]["audit"], true);
    assert_eq!(plugins(FILTER, &cart, None).unwrap()[0]["spec"]["failStrategy"], "FAIL_CLOSE");

    assert!(plugins("", &cart, None).unwrap().is_empty());
    assert!(plugins("", &cart, Some(Role::Sidecar)).unwrap_err().message.contains("`filter.url`"));
    let invalid = plugins("filter: {url: 'ftp://x'}", &cart, None).unwrap_err();
    assert!(invalid.findings[0].message.contains("not a module's URL"), "{invalid:?}");
}

#[test]
fn one_that_kubernetes_could_not_store_is_refused() {
    let all = services((0..6000).map(|n| format!("{:x<60}/{:x<60}", "shop", format!("s{n}"))));
    let error = plugins(FILTER, &all, Some(Role::Passthrough)).unwrap_err();
    assert!(error.message.contains("`istio-system/exportgate-passthrough`"), "{error}");
    assert!(
        error.message.contains("6000 Services") && error.message.contains("1024 KiB"),
        "{error}"
    );
}
