//! Files are read as `kubectl` reads them.

use exportgate_core::{Fleet, Options, Source};

use crate::{assert_fault, decisions, faults, read};

const CART: &str = "\
apiVersion: v1
kind: Service
metadata:
  name: cart  # café
  namespace: shop
  annotations:
    networking.istio.io/exportTo: web
";
const CART_JSON: &str = r#"{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "cart",
    "namespace": "shop", "annotations": {"networking.istio.io\/exportTo": "w\u0065b"}}}"#;
const DECIDED: [&str; 1] = ["shop/cart@local NotRequested web"];

#[test]
fn every_encoding_gives_the_same_decision() {
    let windows = CART.replace('\n', "\r\n");
    let marked = format!("\u{feff}{windows}");
    let utf16 =
        |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
    let files: [Vec<u8>; 7] = [
        windows.clone().into(),
        marked.clone().into(),
        format!("{marked}---\r\n{marked}").into(),
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        utf16(&windows, u16::to_le_bytes),
        utf16(&format!("\u{feff}{CART_JSON}"), u16::to_le_bytes),
    ];
    for bytes in files {
        let source = Source::from_bytes("in.yaml", &bytes).unwrap();
        assert_eq!(decisions(&Fleet::read([&source], Options::default()).unwrap()), DECIDED);
    }
}

#[test]
fn bytes_that_are_no_text_are_refused_at_their_line() {
    for bytes in [&b"a: 1\nb: caf\xe9\n"[..], b"a: 1\nb: \0", b"\xff\xfea\0\n\0\x00\xd8"] {
        let error = Source::from_bytes("in.yaml", bytes).unwrap_err();
        assert_eq!(error.findings[0].place.line, 2, "{bytes:?}");
    }
}

#[test]
fn every_layout_gives_the_same_decision() {
    let item = CART_JSON;
    let typeless = item.replace(r#""apiVersion": "v1", "kind": "Service", "#, "");
    for text in [
        format!("---\n# nothing\n---\n\n---\n{CART}...\n---\n"),
        format!("replicas: 3\n---\n- a list\n---\ntext\n---\n{CART}"),
        item.to_owned(),
        format!(r#"{{"kind": "Deployment", "apiVersion": "apps/v1"}}{item}{item}"#),
        format!("{item}\n---\n{item}"),
        format!("[{item}]"),
        format!(r#"{{"apiVersion": "v1", "items": [{item}], "kind": "List"}}"#),
        format!(r#"{{"items": [{item}], "kind": "List", "apiVersion": "v1"}}"#),
        format!(r#"{{"apiVersion": "v1", "items": [{typeless}], "kind": "ServiceList"}}"#),
        format!(
            "apiVersion: v1\nitems:\n- {{apiVersion: v1, kind: List, items: [{item}]}}\nkind: List"
        ),
        format!("{CART}  labels:\n  creationTimestamp: null\nspec:\n  ports: ~\nstatus:\n"),
        format!(
            "{CART}  labels:\n    empty:\nspec:\n  ports:\n  - {{port: 0x50, protocol: HTTP}}\n"
        ),
        format!("{CART}---\napiVersion: v1\nkind: ConfigMap\ndata: {{page: '{{{{ .Title }}}}'}}"),
    ] {
        assert_eq!(decisions(&read(&text).unwrap()), DECIDED, "{text}");
    }
}

#[test]
fn a_field_without_a_value_is_unset() {
    let policy =
        "apiVersion: exportgate.io/v1alpha1\nkind: ServiceExportPolicy\nmetadata: {name: a}\n";
    let text = format!("{policy}spec:\n  exportTo:\n  consumers:\n  export: Auto\n---\n{CART}");
    let text = text.replace("exportTo: web", "exportTo:").replace("shop", "default");
    assert_eq!(decisions(&read(&text).unwrap()), ["default/cart@local Auto *"]);
}

#[test]
fn merge_keys_take_effect_where_they_stand() {
    let text = "
apiVersion: v1
kind: List
items:
- &first
  apiVersion: v1
  kind: Service
  metadata: &meta {name: a, namespace: shop, labels: {exportgate.io/export: auto}}
- {<<: *first, metadata: {<<: *meta, name: b}}
- {<<: *first, metadata: {namespace: lost, <<: [{name: c}, *meta]}}
";
    let expected = ["shop/a@local Auto *", "shop/b@local Auto *", "shop/c@local Auto *"];
    assert_eq!(decisions(&read(text).unwrap()), expected);
}

#[test]
fn a_template_is_told_to_be_rendered() {
    for text in [
        CART.replace("cart ", "{{ .Release.Name }} "),
        CART.replace("cart ", "{{ .Release.Name }}-cart "),
        CART.replace("cart ", "cart-{{ .Release.Name }} "),
        CART.replace("shop", "\"{{ .Release.Namespace }}\""),
        format!("{CART}  labels: {{pci: \"{{{{ .Values.pci }}}}\"}}"),
        CART.replace("web", "\"{{ .Values.exportTo }}\""),
        format!("{{{{- if .Values.enabled }}}}\n{CART}{{{{- end }}}}\n"),
        format!("{CART}  labels:\n    {{{{- include \"labels\" . | nindent 4 }}}}\n---\n{CART}"),
    ] {
        assert_fault(&text, "unrendered Helm template; render it first");
    }
}

#[test]
fn what_yaml_would_misread_is_told_to_be_quoted() {
    let export_to = |value| CART.replace("exportTo: web", &format!("exportTo: {value}"));
    for text in [
        format!("{CART}  labels: {{pci: true}}"),
        format!("{CART}  labels: {{region: no}}"),
        format!("{CART}  labels: {{version: 123}}"),
        export_to("~"),
        export_to("*"),
        crate::yaml("Policy a/b | | spec: {exportTo: [~]}"),
        crate::yaml("Policy a/b | | spec: {exportTo: ~}"),
        crate::yaml("Policy a/b | | spec: {exportTo: [*]}"),
        crate::yaml("Policy a/b | | spec: {exportTo: [*-prod]}"),
        crate::yaml("ServiceEntry a/b | | spec: {exportTo: [~]}"),
    ] {
        assert_fault(&text, "quote it");
    }
}

#[test]
fn a_missing_separator_loses_no_manifest() {
    assert_fault(&format!("{CART}{CART}"), "8: two manifests run together");
}

#[test]
fn faults_in_json_have_their_line() {
    assert_fault(&format!("{CART_JSON}\n{{\"kind\" 1}}"), "3: invalid JSON");
    assert_fault(
        &CART_JSON.replace(r#""shop""#, "7"),
        "2: this Service is invalid at `metadata.namespace`",
    );
}

#[test]
fn one_run_reports_every_fault() {
    let policy = "Policy a/b | | spec: {exprot: Auto, priority: -1, exportTo: [Web, '', ok]}";
    let text = format!("a: [1\n---\n{CART}  labels: [x]\n{}--- {{b\n", crate::yaml(policy));
    let lines: Vec<_> =
        faults(&text).iter().map(|it| it.split(':').next().unwrap().to_owned()).collect();
    assert_eq!(lines, ["1", "10", "11", "11", "11", "11", "12"]);
}

#[test]
fn input_with_nothing_that_we_read_is_an_error() {
    for text in ["", "# empty", "on: push", "apiVersion: serving.knative.dev/v1\nkind: Service"] {
        assert_eq!(read(text).unwrap_err().message, "the input has nothing that exportgate reads");
    }
}
