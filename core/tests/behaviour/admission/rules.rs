//! Writes to rules and Namespaces, and writes while a rule is invalid.

use serde_json::json;

use super::{PCI, create, judge, judge_live, review, seen_by, update};

const EXPORTED: &str = "
    Namespace shop
    Service shop/cart
    ServiceExport shop/cart
    Service shop/till | annotations: {networking.istio.io/exportTo: '*'}";
const ADMINS: &str = "ExportMesh default | | spec: {admins: {groups: [platform], users: [ada]}}";
const BROKEN: &str = "spec: {exportTo: ['*', web]}";

#[test]
fn a_rule_that_puts_others_in_violation_passes_and_says_which() {
    let guardrail = |more| {
        format!("Guardrail all | | spec: {{{more} limits: {{export: Never, exportTo: ['.']}}}}")
    };
    let both = "2 other objects in violation: `Service/shop/till` and `ServiceExport/shop/cart`";
    create(EXPORTED, &guardrail("")).passes().warns(&format!("this puts {both}"));
    let trial = guardrail("enforcement: Warn,");
    create(EXPORTED, &trial).passes().warns(&format!("if enforced, this would put {both}"));
    update(EXPORTED, &trial, &guardrail("")).passes().warns(&format!("this puts {both}"));
    update(EXPORTED, &guardrail(""), &guardrail("message: reworded,")).silently();
    for namespace in ["shop", "istio-system"] {
        let policy = format!("Policy {namespace}/off | | spec: {{export: Never}}");
        create(EXPORTED, &policy)
            .passes()
            .warns("1 other object in violation: `ServiceExport/shop/cart`");
    }
    create(EXPORTED, "Policy web/off | | spec: {export: Never}").silently();
}

#[test]
fn a_namespace_that_puts_others_in_violation_passes_and_says_which() {
    let cluster = format!("{PCI}\n{EXPORTED}");
    update(&cluster, "Namespace shop", "Namespace shop | labels: {pci: 'yes'}")
        .passes()
        .warns("2 other objects");

    let cluster = format!(
        "Guardrail team | | spec: {{limits: {{exportToSelectors: [{{matchLabels: {{team: a}}}}]}}}}\n{}",
        seen_by("web")
    );
    update(&cluster, "Namespace web | labels: {team: a}", "Namespace web")
        .passes()
        .warns("`Service/pay/api`");
}

#[test]
fn the_count_of_others_says_when_it_is_cut_short() {
    let services = (0..10_001).map(|n| seen_by("*").replace("api", &format!("api-{n}")));
    let guardrail = review(None, "Guardrail all | | spec: {limits: {exportTo: ['.']}}");
    judge_live(&services.collect::<Vec<_>>().join("\n"), &guardrail)
        .passes()
        .warns("at least 10000 other objects");
}

#[test]
fn a_label_change_out_of_a_guardrail_warns_or_is_for_admins() {
    let guardrail = |selectors: &str| {
        format!("Guardrail g | | spec: {{{selectors}, limits: {{export: Never}}}}")
    };
    let (on, off) = ("labels: {a: b}", "labels: {}");
    for (guardrail, object, old, new) in [
        (guardrail("namespaceSelector: {matchLabels: {a: b}}"), "Namespace pay", on, off),
        (
            guardrail("except: [{namespaceSelector: {matchLabels: {a: b}}}]"),
            "Namespace pay",
            off,
            on,
        ),
        (guardrail("serviceSelector: {matchLabels: {a: b}}"), "Service pay/api", on, off),
        (
            guardrail("except: [{serviceSelector: {matchLabels: {a: b}}}]"),
            "Service pay/api",
            off,
            on,
        ),
        (
            guardrail("kinds: [ServiceEntry], serviceSelector: {matchLabels: {a: b}}"),
            "ServiceEntry pay/api",
            on,
            off,
        ),
    ] {
        let (old, new) = (format!("{object} | {old}"), format!("{object} | {new}"));
        update(&guardrail, &old, &new).passes().warns("out of guardrail `g`");
        let guarded = format!("{guardrail}\n{ADMINS}");
        update(&guarded, &old, &new).is_refused("[leaves-guardrail]");
        update(&guarded, &new, &old).silently();
        update(&guarded.replace("limits", "enforcement: Warn, limits"), &old, &new).silently();
        for admin in [json!({"username": "ada"}), json!({"username": "x", "groups": ["platform"]})]
        {
            let mut review = review(Some(&old), &new);
            review["request"]["userInfo"] = admin;
            judge(&guarded, &review).passes().warns("[leaves-guardrail]");
        }
    }
}

#[test]
fn an_invalid_rule_is_refused_but_can_be_mended_in_steps() {
    let policy = |spec| format!("Policy shop/p | | spec: {{{spec}}}");
    create(PCI, &policy("exprot: Auto")).is_refused("did you mean `export`?");
    create(PCI, &policy("namespaceSelector: {names: [a]}"))
        .is_refused("only a policy in the root namespace");

    let (two, one) = (policy("exportTo: [A, B]"), policy("exportTo: [B]"));
    judge_live(&two, &review(Some(&two), &one)).passes().warns("[invalid-object]");
    judge_live(&one, &review(Some(&one), &two)).is_refused("[invalid-object]");
    judge_live(&one, &review(Some(&one), &policy("export: Auto"))).silently();
}

#[test]
fn an_invalid_rule_holds_back_new_exposure_in_its_scope() {
    for (rule, name, is_cluster_wide) in [
        (format!("Policy pay/p | | {BROKEN}"), "ServiceExportPolicy `pay/p`", false),
        (format!("Policy istio-system/p | | {BROKEN}"), "`istio-system/p`", true),
        (format!("Guardrail g | | {BROKEN}"), "ExportGuardrail `g`", true),
        (format!("ExportMesh default | | {BROKEN}"), "ExportMesh `default`", true),
        ("ConfigMap istio-system/istio | | data: {mesh: '{'}".into(), "`istio-system/istio`", true),
    ] {
        let write = |old: Option<&str>, new: &str| judge_live(&rule, &review(old, new));
        write(None, "ServiceExport pay/api").is_refused(name);
        write(None, &seen_by("web")).is_refused(name);
        write(Some(&seen_by("web")), &seen_by("web,shop")).is_refused("widens its `exportTo`");
        write(Some(&seen_by("web")), "Service pay/api").is_refused("widens its `exportTo`");
        write(None, "Service pay/api").silently();
        write(None, &seen_by(".")).silently();
        write(Some(&seen_by("web,shop")), &seen_by("web")).silently();
        write(Some("ServiceExport pay/api"), "ServiceExport pay/api").passes();
        assert_eq!(write(None, "ServiceExport shop/cart").0["allowed"], !is_cluster_wide, "{rule}");
    }
}

#[test]
fn an_invalid_mesh_lifts_neither_its_admins_nor_its_profile() {
    let cluster = format!("{PCI}\nExportMesh default | | {BROKEN}");
    let unlabelled = review(Some("Namespace pay | labels: {pci: 'yes'}"), "Namespace pay");
    judge_live(&cluster, &unlabelled).is_refused("its `admins` are unknown");
    let global = review(None, "Service shop/cart | labels: {istio.io/global: 'true'}");
    judge_live(&cluster, &global).is_refused("[rules-in-doubt]");
}

#[test]
fn a_cluster_that_the_mesh_leaves_out_is_warned_and_then_held() {
    let mesh = "ExportMesh default | | spec: {clusters: [{name: east}]}";
    create(PCI, mesh).passes().warns("does not declare the cluster `local`");
    judge_live(mesh, &review(None, "ServiceExport shop/cart")).is_refused("does not declare");
    judge_live(mesh, &review(Some(mesh), "ExportMesh default")).silently();
}

#[test]
fn a_mesh_config_that_is_named_and_missing_holds_the_cluster() {
    let cluster = "ExportMesh default | | spec: {meshConfig: istio-sytem/istio}
        Namespace shop | labels: {exportgate.io/export: auto}
        Service shop/cart";
    let cause = "there is no ConfigMap `istio-sytem/istio`";
    judge_live(cluster, &review(None, "ServiceExport shop/cart")).is_refused(cause);
    let survey = super::live(cluster).planner().survey();
    assert!(survey.pending.is_empty() && survey.held[0].contains(cause), "{survey:?}");
}

#[test]
fn only_admins_relabel_a_namespace_while_a_guardrail_is_invalid() {
    let cluster = format!(
        "Guardrail g | | {BROKEN}\nExportMesh default | | spec: {{admins: {{users: [root]}}}}"
    );
    let old = "Namespace pay | labels: {pci: 'yes'}";
    judge_live(&cluster, &review(Some(old), "Namespace pay"))
        .is_refused("the invalid ExportGuardrail `g`");
    judge_live(&cluster, &review(Some(old), old)).silently();
}

#[test]
fn a_guardrail_on_kinds_that_are_not_watched_is_not_called_unused() {
    let rule = "Guardrail g | | spec: {kinds: [ServiceEntry], namespaceSelector: {names: [pay]}, limits: {exportTo: ['.']}}";
    judge_live(PCI, &review(None, rule)).silently();
}

#[test]
fn what_the_controller_is_about_to_take_back_is_not_in_violation() {
    let managed = r#"
        Namespace shop
        Service shop/cart | annotations: {networking.istio.io/exportTo: web, exportgate.io/managed: '{"networking.istio.io/exportTo":"web"}'}
        ServiceExport shop/cart | labels: {app.kubernetes.io/managed-by: exportgate}"#;
    let limits = "limits: {export: Never, exportTo: ['.']}";
    create(managed, &format!("Guardrail all | | spec: {{{limits}}}")).silently();
    create(managed, &format!("Guardrail all | | spec: {{enforcement: Warn, {limits}}}"))
        .warns("if enforced, this would put 2 other objects");
}
