//! Exceptions that are partial, dated and attributed.

use exportgate_core::{Code, Effect, Fleet, Time};

use crate::{assert_fault, decisions, fleet, fleet_at, gained, yaml};

const JANUARY: &str = "2027-01-01T00:00:00Z";
const UNTIL: &str = "until: '2027-01-31T00:00:00Z'";

fn pci(except: &str) -> String {
    format!(
        "Guardrail pci | | spec: {{limits: {{export: Never, exportTo: [.]}}, except: [{except}]}}
        Namespace pay
        Namespace web
        Service pay/api | labels: {{exportgate.io/export: auto}}"
    )
}

fn on_api(rest: &str) -> String {
    format!("{{serviceSelector: {{names: [api]}}, {rest}}}")
}

fn decided(fleet: &Fleet) -> String {
    decisions(fleet).remove(0).replace("pay/api@local ", "")
}

#[test]
fn an_exception_replaces_only_the_fields_that_it_has() {
    for (rest, decision) in [
        ("", "Auto *"),
        ("limits: {exportTo: [., web]}", "Never pay,web"),
        ("limits: {export: Auto}", "Auto pay"),
        ("limits: {exportToSelectors: [{names: [web]}]}", "Never web"),
        ("limits: {routes: []}", "Never pay"),
    ] {
        assert_eq!(decided(&fleet(&pci(&on_api(rest)))), decision, "{rest}");
    }
}

#[test]
fn the_first_that_matches_and_has_not_lapsed_decides() {
    let input = pci(&[
        "{serviceSelector: {names: [db]}}".to_owned(),
        on_api(&format!("{UNTIL}, limits: {{exportTo: [web]}}")),
        on_api("until: '2027-03-01T01:00:00+01:00'"),
    ]
    .join(", "));
    for (now, decision) in [
        ("2027-01-30T23:59:59.999Z", "Never web"),
        ("2027-01-31T00:00:00Z", "Auto *"),
        ("2027-02-28T23:59:59Z", "Auto *"),
        ("2027-03-01T00:00:00Z", "Never pay"),
    ] {
        assert_eq!(decided(&fleet_at(&input, now)), decision, "{now}");
    }
    assert_eq!(decided(&fleet(&input)), "Never pay");
}

#[test]
fn unknown_labels_let_no_later_exception_past_an_earlier_one() {
    let input = "
        Guardrail g | | spec: {limits: {export: Never}, except: [{namespaceSelector: {matchLabels: {a: b}}, limits: {exportTo: [.]}}, {serviceSelector: {names: [api]}}]}
        Service pay/api | labels: {exportgate.io/export: auto}";
    assert_eq!(decided(&fleet(input)), "Never pay");
    assert_eq!(decided(&fleet(&format!("{input}\nNamespace pay"))), "Auto *");
}

#[test]
fn check_warns_fourteen_days_ahead_and_afterwards() {
    let input = pci(&on_api(&format!("{UNTIL}, approvedBy: security, reason: SEC-1")));
    let warnings = |now| {
        let findings = fleet_at(&input, now).check().into_iter();
        findings.filter(|it| it.kind.as_deref() == Some("ExportGuardrail")).collect::<Vec<_>>()
    };
    assert_eq!(warnings("2027-01-16T23:59:59Z"), []);
    assert_eq!(warnings("2027-01-17T00:00:00Z")[0].code, Code::ExceptionExpiring);
    let [expired] = &*warnings("2027-01-31T00:00:00Z") else { panic!() };
    assert_eq!(
        (expired.code, &*expired.message),
        (
            Code::ExceptionExpired,
            "ExportGuardrail `pci` has an exception until 2027-01-31T00:00:00Z, approved by `security`, for `SEC-1`, which has lapsed"
        )
    );
}

#[test]
fn an_exception_that_is_miswritten_lifts_nothing() {
    for (except, words) in [
        (format!("{{{UNTIL}}}"), "give it a selector"),
        (on_api("until: 2027-01-31"), "as in `2027-01-31T00:00:00Z`"),
        (on_api("until: '2027-01-31T00:00:00'"), "RFC 3339"),
        (on_api("until: '2027-02-30T00:00:00Z'"), "RFC 3339"),
        (on_api("until: "), "`until` is blank"),
        (on_api("limits: "), "`limits` is blank"),
        (on_api("limits: {}"), "it limits nothing"),
        (on_api("untill: '2027-01-31T00:00:00Z'"), "did you mean `until`"),
    ] {
        assert_fault(&yaml(&pci(&except)), words);
    }
}

#[test]
fn a_time_is_written_as_it_can_be_read() {
    for (text, written) in [
        ("2027-01-31T01:00:00+01:00", "2027-01-31T00:00:00Z"),
        ("9999-12-31T23:59:59-12:00", "9999-12-31T23:59:59Z"),
    ] {
        assert_eq!(text.parse::<Time>().unwrap().to_string(), written);
    }
}

#[test]
fn explain_tells_which_limit_an_exception_sets() {
    let fleet = fleet_at(
        &pci(&on_api(&format!("{UNTIL}, approvedBy: security, limits: {{exportTo: [web]}}"))),
        JANUARY,
    );
    let fields = fleet.explain(&"pay/api".parse().unwrap()).unwrap().remove(0).fields;
    let [export, export_to] = [&fields[0].cuts[0], &fields[1].cuts[0]];
    assert_eq!((export.effect, &export.exception), (Effect::Narrows, &None));
    assert_eq!(export_to.limit, ["web"]);
    assert_eq!(export_to.exception.as_ref().unwrap().approved_by.as_deref(), Some("security"));
}

#[test]
fn to_get_an_exception_or_a_later_date_widens_though_no_decision_changes() {
    let with = |except: &str| {
        let guardrail = format!(
            "Guardrail g | | spec: {{limits: {{export: Never, routes: []}}, except: [{except}]}}"
        );
        fleet_at(&format!("{guardrail}\nService pay/api"), JANUARY)
    };
    let dated = with(&on_api(&format!("{UNTIL}, limits: {{export: Manual}}")));
    assert_eq!(
        gained(&with(""), &dated),
        ["api guardrail: an exception to guardrail `g` until 2027-01-31T00:00:00Z"]
    );
    for wider in [
        "until: '2027-02-01T00:00:00Z', limits: {export: Manual}",
        "limits: {export: Manual}",
        UNTIL,
    ] {
        assert_eq!(gained(&dated, &with(&on_api(wider))).len(), 1, "{wider}");
        assert_eq!(gained(&with(&on_api(wider)), &dated), [""; 0], "{wider}");
    }
    assert_eq!(gained(&with(""), &with(&on_api("until: '2026-01-01T00:00:00Z'"))), [""; 0]);
    assert_eq!(
        gained(&with(""), &fleet("Service pay/api")),
        ["api guardrail: freedom from guardrail `g`"]
    );
}
