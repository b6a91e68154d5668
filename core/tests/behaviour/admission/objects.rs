//! Writes to Services, ServiceExports and Istio's objects.

use serde_json::json;

use super::{PCI, create, judge, review, seen_by, update};

const NEVER: &str = "Service shop/cart | labels: {exportgate.io/export: never}";

#[test]
fn a_refusal_names_the_rule_and_the_remedy() {
    let verdict = create(&format!("{PCI}\nService pay/api"), "ServiceExport pay/api");
    let message = "[export-forbidden] ServiceExport `pay/api` asks for an export, which is forbidden \
        by guardrail `pci`: Ask in #security. (help: remove the ServiceExport, or ask an admin for \
        an exception to the guardrail)";
    let expected = json!({
        "uid": "1",
        "allowed": false,
        "status": {"code": 403, "reason": "Forbidden", "message": message},
        "auditAnnotations": {"codes": "export-forbidden", "guardrails": "pci", "verdict": "refused"},
    });
    assert_eq!(verdict.0, expected);
    create(&format!("{PCI}\nService shop/cart"), "ServiceExport shop/cart").silently();
    create(&format!("{PCI}\n{NEVER}"), "ServiceExport shop/cart").is_refused("the Service's label");
}

#[test]
fn an_export_without_its_service_is_refused_only_if_no_service_could_have_it() {
    create(PCI, "ServiceExport pay/api").is_refused("guardrail `pci`");
    let by_label = "Guardrail db | | spec: {serviceSelector: {matchLabels: {tier: db}}, limits: {export: Never}}";
    create(by_label, "ServiceExport shop/cart").passes().warns("[no-service]");
    create(
        &format!("{by_label}\nServiceExport shop/cart"),
        "Service shop/cart | labels: {tier: db}",
    )
    .is_refused("ServiceExport `shop/cart` asks for an export");
}

#[test]
fn a_missing_namespace_lifts_no_guardrail() {
    create(PCI, "ServiceExport unheard-of/api").is_refused("guardrail `pci`");
}

#[test]
fn a_service_answers_for_its_unmanaged_export_alone() {
    let (own, cart) = ("ServiceExport shop/cart", "Service shop/cart");
    update(own, cart, NEVER).is_refused("[export-forbidden] ServiceExport `shop/cart`");
    update(own, cart, &format!("{cart} | | spec: {{type: ExternalName}}"))
        .is_refused("[invalid-service-type]");
    update(&format!("{own} | labels: {{app.kubernetes.io/managed-by: exportgate}}"), cart, NEVER)
        .silently();
}

#[test]
fn reaching_one_more_forbidden_namespace_is_adding() {
    create(PCI, &seen_by(".,audit")).silently();
    create(PCI, &seen_by("*")).is_refused("visible to every namespace");
    for (old, new) in [(".", "web"), ("web", "web,shop"), ("web", "shop"), ("web,shop", "*")] {
        update(PCI, &seen_by(old), &seen_by(new)).is_refused("[export-to-forbidden]");
    }
    update(PCI, "Service pay/api", &seen_by("*")).is_refused("[export-to-forbidden]");
}

#[test]
fn an_old_violation_that_is_kept_or_lessened_passes_with_a_warning() {
    for (old, new) in [("web", "web"), ("web,shop", "shop"), ("*", "web"), ("web", "web,audit")] {
        let verdict = update(PCI, &seen_by(old), &seen_by(new));
        verdict.passes().warns("not refused, but still wrong: [export-to-forbidden]");
        assert_eq!(verdict.0["auditAnnotations"]["verdict"], "tolerated");
    }
    let held = "ServiceExport pay/api | finalizers: [example.com/hold]";
    update(PCI, held, "ServiceExport pay/api").passes().warns("[export-forbidden]");
    update(PCI, &seen_by("web"), &seen_by(".")).silently();
}

#[test]
fn a_request_that_stays_forbidden_for_another_reason_is_no_new_violation() {
    let cluster = "
        Guardrail db | | spec: {serviceSelector: {matchLabels: {tier: db}}, limits: {export: Never}}
        ServiceExport shop/cart";
    let both = "Service shop/cart | labels: {tier: db, exportgate.io/export: never}";
    update(cluster, both, NEVER).passes().warns("still wrong: [export-forbidden]");
}

#[test]
fn a_mistaken_marker_may_be_kept_but_not_added_to() {
    create("Namespace pay", &seen_by("Web")).is_refused("[invalid-export-to]");
    update("", &seen_by("Web"), &seen_by("Web,.")).passes().warns("[invalid-export-to]");
    update("", &seen_by("Web,Shop"), &seen_by("Web")).passes().warns("[invalid-export-to]");
    update("", &seen_by("Web"), &seen_by("Web,Shop")).is_refused("[invalid-export-to]");
    update("", &seen_by("Web"), &seen_by("Web,~")).is_refused("[invalid-export-to]");
    for kind in ["Service shop/cart", "Namespace shop"] {
        let labelled = |value| format!("{kind} | labels: {{exportgate.io/export: {value}}}");
        create("Namespace web", &labelled("aut")).is_refused("did you mean `auto`?");
        update("", &labelled("aut"), &labelled("aut")).passes().warns("[invalid-marker]");
        update("", &labelled("aut"), &labelled("yes")).is_refused("[invalid-marker]");
    }
}

#[test]
fn a_managed_value_is_excused_only_while_it_stays_as_it_was() {
    let cluster = "Guardrail db | | spec: {serviceSelector: {matchLabels: {tier: db}}, limits: {exportTo: ['.']}}";
    let service = |tier: &str, value: &str, recorded: &str| {
        let record = json!({"networking.istio.io/exportTo": recorded});
        format!(
            "Service shop/cart | labels: {{tier: {tier}}}, annotations: \
             {{networking.istio.io/exportTo: '{value}', exportgate.io/managed: '{record}'}}"
        )
    };
    let managed = service("api", "web", "web");
    update(cluster, &managed, &service("db", "web", "web")).passes().warns("[export-to-forbidden]");
    for forged in [service("db", "*", "*"), service("db", "web", "other")] {
        update(cluster, &managed, &forged).is_refused("[export-to-forbidden]");
    }
    update(cluster, &service("api", "web", "other"), &service("db", "web", "web"))
        .is_refused("`db`");
    create(cluster, &service("db", "web", "web")).is_refused("[export-to-forbidden]");
    create(PCI, "ServiceExport pay/api | labels: {app.kubernetes.io/managed-by: exportgate}")
        .is_refused("`pci`");
}

#[test]
fn in_an_ambient_mesh_the_label_is_a_request_too() {
    let cluster = format!("{PCI}\nExportMesh default | | spec: {{profile: IstioAmbient}}");
    let global = "Service pay/api | labels: {istio.io/global: 'true'}";
    update(&cluster, "Service pay/api", global)
        .is_refused("take the Service out of the global scope");
    create(&cluster, "ServiceExport pay/api").is_refused("[export-forbidden]");

    let waypoint = format!("{cluster}\nService shop/waypoint");
    create(
        &waypoint,
        "Service shop/cart | labels: {istio.io/global: 'true', istio.io/use-waypoint: waypoint}",
    )
    .passes()
    .warns("[waypoint-scope]");
}

#[test]
fn an_istio_object_is_judged_by_its_effective_export_to() {
    let cluster = "Guardrail routes | | spec: {kinds: [VirtualService], limits: {exportTo: ['.']}}";
    create(cluster, "VirtualService shop/all").is_refused("it gets the mesh's default, `*`");
    create(cluster, "VirtualService shop/all | | spec: {exportTo: ['.']}").silently();
    create(cluster, "ServiceEntry shop/all").silently();
    create(cluster, "DestinationRule shop/all | | spec: {exportTo: ['~']}")
        .is_refused("Istio rejects");
}

#[test]
fn one_more_forbidden_way_of_publishing_is_adding() {
    let cluster = "Guardrail inside | | spec: {limits: {publishing: [ClusterIP]}}";
    let port = "Service shop/cart | | spec: {type: NodePort}";
    create(cluster, port).is_refused("[publishing-forbidden]");
    update(cluster, port, port).passes().warns("[publishing-forbidden]");
    update(cluster, port, "Service shop/cart | | spec: {type: NodePort, externalIPs: [192.0.2.1]}")
        .is_refused("`ExternalIPs`");
}

#[test]
fn warnings_on_the_object_are_passed_on() {
    create(&PCI.replace("message:", "enforcement: Warn, message:"), &seen_by("web"))
        .passes()
        .warns("would be forbidden by guardrail `pci`");
    create("Namespace pay", &seen_by("wbe")).passes().warns("[unknown-namespace]");
    let policy = "Policy pay/wide | | spec: {exportTo: ['w*']}";
    create(&format!("{PCI}\n{policy}"), "Service pay/api").passes().warns("is closed to `web`");
}

#[test]
fn a_guardrail_accepts_a_named_namespace_by_its_labels() {
    let cluster = "
        Guardrail team | | spec: {limits: {exportToSelectors: [{matchLabels: {team: a}}]}}
        Namespace web | labels: {team: a}
        Namespace shop";
    create(cluster, &seen_by("web")).silently();
    create(cluster, &seen_by("web,shop")).is_refused("visible to `shop`,");
}

#[test]
fn a_deletion_always_passes() {
    let mut deletion = review(Some("ServiceExport pay/api"), "");
    deletion["request"]["operation"] = "DELETE".into();
    judge(PCI, &deletion).silently();
}

#[test]
fn a_managed_export_can_be_taken_over_unless_it_is_forbidden() {
    let managed =
        |id| format!("ServiceExport {id} | labels: {{app.kubernetes.io/managed-by: exportgate}}");
    let (cluster, cart) =
        (format!("{PCI}\nService pay/api\nService shop/cart"), managed("shop/cart"));
    update(&cluster, &managed("pay/api"), "ServiceExport pay/api").is_refused("[export-forbidden]");
    update(&cluster, &cart, "ServiceExport shop/cart").silently();
    update(&cluster, &cart, &cart).passes().warns("[managed-export]");
}
