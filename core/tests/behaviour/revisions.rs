//! Which of Istio's revisions is followed, and what an IstioOperator's profile brings.

use exportgate_core::Code;

use crate::{assert_fault, decisions, fleet, yaml};

/// A revision whose default `exportTo` is its own name.
fn revision(name: &str, metadata: &str) -> String {
    format!(
        "ConfigMap istio-system/{name} | {metadata} | data: {{mesh: 'defaultServiceExportTo: [{name}]'}}"
    )
}

fn tag(object: &str, revision: &str) -> String {
    format!("{object} | labels: {{istio.io/tag: default, istio.io/rev: {revision}}}")
}

const WEBHOOK: &str = "MutatingWebhookConfiguration istio-revision-tag-default";
const SERVICE: &str = "Service istio-system/istiod-revision-tag-default";

/// The name of the MeshConfig that is followed, and of each object that is warned about.
fn followed(manifests: &[&str]) -> (String, Vec<String>) {
    let fleet = fleet(&format!("Service a/b\n{}", manifests.join("\n")));
    let warnings = fleet.check().into_iter().filter(|it| it.code == Code::RevisionsDiffer);
    let chosen = decisions(&fleet)[0].rsplit(' ').next().unwrap().to_owned();
    (chosen, warnings.map(|it| it.name.unwrap().to_string()).collect())
}

#[test]
fn the_tag_goes_before_the_revision_without_a_name() {
    let [plain, a, b] = ["istio", "istio-a", "istio-b"].map(|name| revision(name, ""));
    for (tags, expected) in [
        (vec![], "istio"),
        (vec![tag(WEBHOOK, "a")], "istio-a"),
        (vec![tag(SERVICE, "b")], "istio-b"),
        (vec![tag(SERVICE, "b"), tag(WEBHOOK, "a")], "istio-a"),
        (vec![tag(WEBHOOK, "default")], "istio"),
        // These are another tag, another installation's, and a tenant's.
        (vec![format!("{WEBHOOK} | labels: {{istio.io/tag: canary, istio.io/rev: a}}")], "istio"),
        (vec![tag(&format!("{WEBHOOK}-other"), "a")], "istio"),
        (vec![tag("Service shop/istiod-revision-tag-default", "a")], "istio"),
    ] {
        let (chosen, others) = followed(&[&plain, &a, &b, &tags.join("\n")]);
        assert_eq!((&*chosen, others.len()), (expected, 2), "{tags:?}");
    }
}

#[test]
fn a_tag_whose_revision_is_missing_gets_a_warning() {
    let (chosen, warned) = followed(&[&revision("istio-a", ""), &tag(WEBHOOK, "gone")]);
    assert_eq!((&*chosen, &*warned[0]), ("istio-a", "istio-revision-tag-default"));
}

#[test]
fn without_a_tag_the_oldest_revision_is_followed_or_any_if_they_agree() {
    let dated =
        |name, year| revision(name, &format!("creationTimestamp: '{year}-01-01T00:00:00Z'"));
    assert_eq!(
        followed(&[&dated("istio-a", 2026), &dated("istio-b", 2025)]),
        ("istio-b".into(), vec!["istio-a".into()])
    );

    let alike = ["a", "b"].map(|name| {
        let mesh = format!(
            "{{defaultServiceExportTo: [x], defaultConfig: {{discoveryAddress: istiod-{name}}}}}"
        );
        format!("ConfigMap istio-system/istio-{name} | | data: {{mesh: '{mesh}'}}")
    });
    assert_eq!(followed(&[&alike[0], &alike[1]]), ("x".into(), vec![]));

    let undated = [dated("istio-a", 2026), revision("istio-b", "")].join("\n");
    assert_fault(&yaml(&undated), "`istio-a` and `istio-b` could each be the MeshConfig");
}

#[test]
fn an_operator_is_chosen_by_its_revision_too() {
    let operator = |name| {
        format!(
            "IstioOperator istio-system/{name} | | spec: {{revision: {name}, meshConfig: {{defaultServiceExportTo: [{name}]}}}}"
        )
    };
    assert_eq!(followed(&[&operator("a"), &operator("b"), &tag(WEBHOOK, "b")]).0, "b");
}

#[test]
fn an_operators_values_hold_where_its_mesh_config_is_silent() {
    let values = "values: {meshConfig: {defaultServiceExportTo: [below]}}";
    for (own, expected) in [
        ("", "below"),
        ("meshConfig: {accessLogFile: x}", "below"),
        ("meshConfig: {defaultServiceExportTo: [above]}", "above"),
    ] {
        assert_eq!(
            followed(&[&format!("IstioOperator istio-system/o | | spec: {{{values}, {own}}}")]).0,
            expected
        );
    }
}

#[test]
fn the_global_label_exports_only_where_a_scope_or_a_profile_takes_it() {
    let operator = |spec| format!("IstioOperator istio-system/o | | spec: {{{spec}}}");
    let ambient = "ExportMesh default | | spec: {profile: IstioAmbient}";
    let config_map = "ConfigMap istio-system/istio | | data: {mesh: '{}'}";
    for (settings, reasons) in [
        (operator("profile: ambient"), ["Requested", "NotRequested"]),
        (operator("profile: openshift-ambient, meshConfig: {}"), ["Requested", "NotRequested"]),
        (operator("values: {profile: ambient}"), ["Requested", "NotRequested"]),
        (operator("profile: ambient, meshConfig: {serviceScopeConfigs: []}"), ["NotRequested"; 2]),
        (operator("profile: default, meshConfig: {}"), ["Auto"; 2]),
        (ambient.to_owned(), ["Requested", "NotRequested"]),
        (format!("{ambient}\n{}", operator("meshConfig: {}")), ["Requested", "NotRequested"]),
        (format!("{ambient}\n{}", operator("profile: demo, meshConfig: {}")), ["NotRequested"; 2]),
        (format!("{ambient}\n{config_map}"), ["NotRequested"; 2]),
    ] {
        let fleet = fleet(&format!(
            "{settings}\nService a/b | labels: {{istio.io/global: 'true'}}\nService a/c"
        ));
        let decided = decisions(&fleet);
        assert_eq!(
            decided.iter().map(|it| it.split(' ').nth(1).unwrap()).collect::<Vec<_>>(),
            reasons,
            "{settings}"
        );
        let is_warned = fleet.check().iter().any(|it| it.code == Code::OutOfScope);
        assert_eq!(
            is_warned,
            settings.contains(config_map) || settings.contains("demo"),
            "{settings}"
        );
    }
}

#[test]
fn a_named_mesh_config_is_compared_with_the_other_revisions_too() {
    let mesh = "ExportMesh default | | spec: {meshConfig: istio-system/istio-a}";
    let found = followed(&[mesh, &revision("istio", ""), &revision("istio-a", "")]);
    assert_eq!(found, ("istio-a".into(), vec!["istio".into()]));
}

#[test]
fn an_operator_that_installs_no_istiod_is_passed_over() {
    let operator = |name, more| {
        format!(
            "IstioOperator istio-system/{name} | | spec: {{profile: empty, {more} meshConfig: {{defaultServiceExportTo: [{name}]}}}}"
        )
    };
    let with_istiod = operator("b", "components: {pilot: {enabled: true}},");
    assert_eq!(followed(&[&operator("a", ""), &with_istiod]), ("b".into(), vec![]));
}
