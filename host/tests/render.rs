//! `exportgate render`, for the targets `kubernetes` and `istio`.

#![expect(clippy::unwrap_used, clippy::indexing_slicing, reason = "helpers of tests may panic")]

use assert_cmd::cargo::cargo_bin_cmd;
use serde_json::{Value, json};

const AUTO: &str = "
apiVersion: exportgate.io/v1alpha1
kind: ServiceExportPolicy
metadata: {name: default, namespace: shop}
spec: {export: Auto, exportTo: ['.', web]}
";
const CART: &str = "
apiVersion: v1
kind: Service
metadata: {name: cart, namespace: shop}
";

fn mesh(spec: &str) -> String {
    format!(
        "{{apiVersion: exportgate.io/v1alpha1, kind: ExportMesh, metadata: {{name: default}}, spec: {spec}}}"
    )
}

fn mesh_config(mesh: &Value) -> String {
    let metadata = json!({"name": "istio", "namespace": "istio-system"});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"mesh": mesh.to_string()}}).to_string()
}

/// The exit status, the standard output and the standard error.
fn run(arguments: &str, documents: &[&str]) -> (i32, String, String) {
    let mut command = cargo_bin_cmd!("exportgate");
    command.args(["render", "-f", "-"]).args(arguments.split_whitespace());
    let output =
        command.write_stdin(format!("---\n{}", documents.join("\n---\n"))).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

fn json_of(arguments: &str, documents: &[&str]) -> Value {
    let (status, out, errors) = run(&format!("{arguments} -o json"), documents);
    assert_eq!(status, 0, "{errors}");
    serde_json::from_str(&out).unwrap()
}

fn items(arguments: &str, documents: &[&str]) -> Vec<Value> {
    let arguments = format!("--target kubernetes {arguments}");
    json_of(&arguments, documents)["items"].as_array().unwrap().clone()
}

fn names(items: &[Value]) -> Vec<String> {
    let name = |item: &Value| format!("{}/{}", item["kind"], item["metadata"]["name"]);
    items.iter().map(|item| name(item).replace('"', "")).collect()
}

fn refusal(arguments: &str, documents: &[&str]) -> String {
    let (status, out, errors) = run(arguments, documents);
    assert_eq!((status, &*out), (2, ""), "{errors}");
    errors
}

#[test]
fn the_plan_says_what_changes_and_why() {
    let orphan = "{apiVersion: net.gke.io/v1, kind: ServiceExport, metadata: \
        {name: gone, namespace: shop, labels: {app.kubernetes.io/managed-by: exportgate}}}";
    let (_, plan, _) = run("--target kubernetes --plan", &[AUTO, CART, orphan]);
    insta::assert_snapshot!(plan, @r#"
    # patch Service shop/cart: visible to `shop` and `web`, by ServiceExportPolicy `shop/default`
    apiVersion: v1
    kind: Service
    metadata:
      name: cart
      namespace: shop
      annotations:
        exportgate.io/managed: "{\"networking.istio.io/exportTo\":\"shop,web\"}"
        networking.istio.io/exportTo: shop,web
    ---
    # create ServiceExport shop/cart: exported, since ServiceExportPolicy `shop/default` sets `export` to `Auto`
    apiVersion: multicluster.x-k8s.io/v1alpha1
    kind: ServiceExport
    metadata:
      name: cart
      namespace: shop
      labels:
        app.kubernetes.io/managed-by: exportgate
      annotations:
        exportgate.io/managed: "{\"app.kubernetes.io/managed-by\":\"exportgate\"}"
    ---
    # delete ServiceExport shop/gone: withdrawn, since it has no Service
    "#);
    let deletion = json!({
        "namespace": "shop", "name": "gone", "action": "DeleteExport", "group": "net.gke.io",
        "outcome": "Withdrawn", "message": "withdrawn, since it has no Service",
    });
    assert_eq!(
        json_of("--target kubernetes --plan", &[AUTO, CART, orphan])["changes"][2],
        deletion
    );
}

#[test]
fn its_own_output_has_no_plan() {
    let (_, rendered, _) = run("--target kubernetes", &[AUTO, CART]);
    assert_eq!(run("--target kubernetes --plan", &[&rendered]), (0, String::new(), String::new()));
    assert_eq!(run("--target kubernetes", &[&rendered]).1, rendered);
}

#[test]
fn every_kind_is_printed_and_lists_are_unpacked() {
    let printed = items(
        "",
        &[
            "{apiVersion: apps/v1, kind: Deployment, metadata: {name: cart}, spec: &s {a: null}, status: {<<: *s}}",
            "{apiVersion: v1, kind: ServiceList, items: [{metadata: {name: bare}}]}",
            "{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Secret, metadata: {name: key}}]}",
            "{apiVersion: example.com/v1, kind: AllowList, metadata: {name: office}}",
            "{apiVersion: serving.knative.dev/v1, kind: Service, metadata: {name: bare}}",
            "{apiVersion: batch/v1, kind: Job, metadata: {generateName: job-}}",
            "{apiVersion: batch/v1, kind: Job, metadata: {generateName: job-}}",
            "{apiVersion: exportgate.io/v1alpha1, kind: ExportTest, metadata: {name: no-object}}",
            "replicas: 3",
        ],
    );
    assert_eq!(
        names(&printed),
        [
            "Deployment/cart",
            "Service/bare",
            "Secret/key",
            "AllowList/office",
            "Service/bare",
            "Job/null",
            "Job/null",
        ]
    );
    assert_eq!(printed[0]["status"], json!({"a": null}));
    assert_eq!(printed[1]["apiVersion"], "v1");
}

#[test]
fn a_cluster_gets_its_own_objects_of_every_kind() {
    let config_map = |name: &str, clusters: Option<&str>, value: u8| {
        let annotations = clusters.map(|names| json!({"exportgate.io/clusters": names}));
        let metadata = json!({"name": name, "annotations": annotations});
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"v": value}})
            .to_string()
    };
    let documents = [
        &*mesh("{clusters: [{name: east}, {name: west}]}"),
        &config_map("both", Some("east"), 1),
        &config_map("both", None, 2),
        &config_map("western", Some("west"), 3),
        &config_map("nowhere", Some("wets"), 4),
    ];
    let values = |cluster| -> Vec<_> {
        items(cluster, &documents).iter().filter_map(|item| item["data"]["v"].as_u64()).collect()
    };
    assert_eq!((values("--cluster east"), values("--cluster west")), (vec![1], vec![2, 3]));
    let warning = run("--target kubernetes --cluster west", &documents).2;
    assert!(warning.contains("left out, since the input has no cluster `wets`"), "{warning}");
    assert!(refusal("--target kubernetes", &documents).contains("with `--cluster`"));
}

#[test]
fn as_a_post_renderer_it_prints_only_the_release() {
    let policies = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&policies, AUTO).unwrap();
    let arguments = format!("-n shop --only-stdin -f {}", policies.path().display());
    let printed = items(&arguments, &["{apiVersion: v1, kind: Service, metadata: {name: cart}}"]);
    assert_eq!(names(&printed), ["Service/cart", "ServiceExport/cart"]);
    assert_eq!(printed[1]["metadata"].get("namespace"), None, "Helm gives both their namespace");
}

#[test]
fn an_export_is_owned_by_a_service_that_exists() {
    let live = "{apiVersion: v1, kind: Service, metadata: {name: cart, namespace: shop, uid: u-1}}";
    let owner = json!([{"apiVersion": "v1", "kind": "Service", "name": "cart", "uid": "u-1"}]);
    assert_eq!(items("", &[AUTO, live])[2]["metadata"]["ownerReferences"], owner);
}

#[test]
fn the_gateway_sees_a_service_only_while_it_is_exported_to_names() {
    let mesh = mesh("{clusters: [{name: east, gateway: {namespace: gateway}}]}");
    let written = |policy: &str| {
        items("", &[CART, &mesh, policy])[0]["metadata"]["annotations"]["networking.istio.io/exportTo"].clone()
    };
    assert_eq!(written(AUTO), "gateway,shop,web");
    assert_eq!(written(&AUTO.replace("Auto", "Manual")), "shop,web");
    assert_eq!(written(&AUTO.replace("'.', web", "'~'")), "~");
    assert_eq!(written(&AUTO.replace("'.', web", "'*'")), Value::Null);
}

#[test]
fn a_value_that_the_owner_took_over_leaves_the_record() {
    let annotations = json!({
        "networking.istio.io/exportTo": "audit",
        "exportgate.io/managed": r#"{"networking.istio.io/exportTo":"shop,web"}"#,
    });
    let metadata = json!({"name": "cart", "namespace": "shop", "annotations": annotations});
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata}).to_string();
    let left = &items("", &[&service, AUTO])[0]["metadata"]["annotations"];
    assert_eq!(*left, json!({"networking.istio.io/exportTo": "audit"}));
}

#[test]
fn a_label_that_the_ambient_scopes_would_ignore_is_reported() {
    let scope = |key: &str| {
        let selector = json!({"matchLabels": {key: "true"}});
        mesh_config(
            &json!({"serviceScopeConfigs": [{"scope": "GLOBAL", "servicesSelector": selector}]}),
        )
    };
    let (status, out, warnings) =
        run("--target kubernetes", &[CART, AUTO, &scope("istio.io/global")]);
    assert_eq!((status, &*warnings), (0, ""));
    assert!(
        out.contains("istio.io/global: \"true\"") && !out.contains("kind: ServiceExport\n"),
        "{out}"
    );

    let (status, _, warnings) = run("--target kubernetes", &[CART, AUTO, &scope("shared")]);
    assert_eq!(status, 0);
    assert!(
        warnings.contains("warning[out-of-scope]: policy exports Service `shop/cart`"),
        "{warnings}"
    );
}

#[test]
fn an_invalid_policy_renders_nothing() {
    let errors = refusal("--target kubernetes", &[CART, &AUTO.replace("Auto", "Always")]);
    assert!(errors.contains("ServiceExportPolicy `shop/default` is invalid"), "{errors}");
}

#[test]
fn service_settings_use_wildcards_and_keep_the_rest_of_the_mesh_config() {
    let written = mesh_config(&json!({
        "trustDomain": "east.example",
        "service_settings": [{"settings": {"clusterLocal": true}, "hosts": ["db.example.com", "old.shop.svc.cluster.local"]}],
    }));
    let private =
        AUTO.replace("namespace: shop", "namespace: istio-system").replace("Auto", "Never");
    let db = "{apiVersion: v1, kind: Service, metadata: {name: db, namespace: shop, labels: {exportgate.io/export: never}}}";
    let documents = [&*written, &mesh("{manageServiceSettings: true}"), &private, AUTO, CART, db];
    let settings = json!([
        {"settings": {"clusterLocal": true}, "hosts": ["db.example.com", "*.svc.cluster.local", "db.shop.svc.cluster.local"]},
        {"settings": {"clusterLocal": false}, "hosts": ["*.shop.svc.cluster.local"]},
    ]);
    assert_eq!(json_of("--target istio --plan", &documents), json!({"serviceSettings": settings}));

    let config_map = &json_of("--target istio", &documents)["items"][0];
    let text = config_map["data"]["mesh"].as_str().unwrap();
    assert!(text.starts_with("trustDomain: east.example\nserviceSettings:\n"), "{text}");
    assert!(!text.contains("old.shop"), "{text}");
}

#[test]
fn without_a_mesh_config_in_the_input_none_is_overwritten() {
    let documents = [&*mesh("{profile: Istio, manageServiceSettings: true}"), CART];
    assert_eq!(json_of("--target istio", &documents)["items"][0]["kind"], "IstioOperator");
}

#[test]
fn an_operator_with_values_alone_is_kept() {
    let operator = "{apiVersion: install.istio.io/v1alpha1, kind: IstioOperator, \
                    metadata: {name: mine}, spec: {values: {meshConfig: {accessLogFile: x}}}}";
    let documents = [&*mesh("{manageServiceSettings: true}"), CART, operator];
    let printed = &json_of("--target istio", &documents)["items"][0];
    assert_eq!(printed["spec"]["values"]["meshConfig"]["accessLogFile"], "x");
    assert_eq!(printed["spec"]["meshConfig"], json!({"serviceSettings": []}));
}

#[test]
fn written_service_settings_are_not_replaced_unasked() {
    let hosts = ["*.cache.svc.cluster.local"];
    let written = mesh_config(
        &json!({"serviceSettings": [{"settings": {"clusterLocal": true}, "hosts": hosts}]}),
    );
    let errors = refusal("--target istio", &[&written]);
    assert!(errors.contains("needs `manageServiceSettings: true`"), "{errors}");
    assert!(errors.contains("namespaceSelector:\n    names:\n    - cache\n"), "{errors}");
}

#[test]
fn whatever_is_decided_is_printed() {
    let service = "{apiVersion: v1, kind: Service, metadata: {name: cart, namespace: shop}}";
    let no_list =
        "{apiVersion: example.com/v1, kind: IPAllowList, metadata: {name: a}, ranges: []}";
    let printed = items("", &[&format!("kind: List\nitems: [{service}]"), no_list]);
    assert_eq!(names(&printed), ["Service/cart", "IPAllowList/a"]);
}

#[test]
fn what_istios_output_assumes_and_leaves_to_its_user_is_told_once() {
    let cart = "{apiVersion: v1, kind: Service, metadata: {name: cart, namespace: shop, \
                annotations: {exportgate.io/clusters: east}}, spec: {selector: {app: cart}}}";
    let mesh = mesh(
        "{profile: Istio, manageServiceSettings: true, clusters: [{name: east}, {name: west, controlPlane: east}], \
         filter: {url: f, unknownCluster: local, audit: true, imagePullSecret: pull}}",
    );
    let (status, _, errors) = run("--target istio --cluster east", &[&mesh, cart]);
    assert_eq!(status, 0, "{errors}");
    for words in [
        "no Services for `west`, so this assumes those of `east` there",
        "in `east`, the east-west gateway's filter goes to the pods with",
        "`CLUSTER_ID`",
        "needs the Secret `pull`, which was not checked",
    ] {
        assert_eq!(errors.matches(words).count(), 1, "{words}: {errors}");
    }
}

#[test]
fn a_filter_that_knows_of_no_other_cluster_says_so() {
    let [undeclared, declared] =
        ["", "{name: east}"].map(|it| mesh(&format!("{{filter: {{url: f}}, clusters: [{it}]}}")));
    let cart = format!("{CART}spec: {{selector: {{app: cart}}}}");
    for target in ["istio", "filter --role gateway"] {
        let errors = |mesh| run(&format!("--target {target}"), &[mesh, &cart]).2;
        assert!(errors(&undeclared).contains("warning[filter-without-clusters]"), "{target}");
        assert_eq!(errors(&declared), "", "{target}");
    }
    assert!(run("--target filter --role gateway", &[CART]).2.contains("in as local ones"));
}
