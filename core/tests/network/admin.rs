//! The admin APIs. Every test runs against both versions.

use exportgate_core::{ReachReason, Tier};

use crate::world::{APIS, Api, EVERYONE, in_every_form, namespaced};
use crate::{ask, assert_answers, assert_says, fleet};

#[track_caller]
fn assert_in_every_form(spec: &str, table: &str) {
    for fleet in in_every_form(spec) {
        assert_answers(&fleet, table);
    }
}

fn ingress(action: &str, ports: &str) -> String {
    format!("{EVERYONE}, ingress: [{{action: {action}, from: [{{namespaces: {{}}}}], {ports}}}]")
}

#[test]
fn a_port_belongs_to_its_protocol_and_a_range_includes_its_ends() {
    assert_in_every_form(
        &ingress("Deny", "<TCP 80, UDP 1000-2000, SCTP 9003>"),
        "web/front shop/db 80 -> ingress
         web/front shop/db 80/UDP -> allowed
         web/front shop/db 80/SCTP -> allowed
         web/front shop/db 999/UDP -> allowed
         web/front shop/db 1000/UDP -> ingress
         web/front shop/db 2000/UDP -> ingress
         web/front shop/db 2001/UDP -> allowed
         web/front shop/db 1500/TCP -> allowed
         web/front shop/db 9003/SCTP -> ingress
         web/front shop/db 9003/TCP -> allowed",
    );
}

#[test]
fn pod_selectors_narrow_subjects_and_peers() {
    assert_in_every_form(
        "subject: {pods: {namespaceSelector: {matchLabels: {team: shop}}, podSelector: {matchLabels: {app: db}}}},
         ingress: [{action: Deny, from: [{pods: {namespaceSelector: {}, podSelector: {matchLabels: {app: batch}}}}]}],
         egress: [{action: Deny, to: [{pods: {namespaceSelector: {matchLabels: {team: web}}, podSelector: {matchLabels: {app: front}}}}]}]",
        "web/batch shop/db 1 -> ingress
         web/front shop/db 1 -> allowed
         web/batch shop/cart-0 1 -> allowed
         shop/db web/front 1 -> egress
         shop/db web/batch 1 -> allowed
         shop/cart-0 web/front 1 -> allowed",
    );
}

#[test]
fn expressions_select_as_in_kubernetes() {
    for (expression, [web, shop, ops]) in [
        ("{key: team, operator: In, values: [web, ops]}", ["ingress", "allowed", "ingress"]),
        ("{key: env, operator: NotIn, values: [prod]}", ["allowed", "allowed", "ingress"]),
        ("{key: env, operator: Exists}", ["ingress", "ingress", "allowed"]),
        ("{key: env, operator: DoesNotExist}", ["allowed", "allowed", "ingress"]),
        (
            "{key: kubernetes.io/metadata.name, operator: In, values: [shop]}",
            ["allowed", "ingress", "allowed"],
        ),
    ] {
        assert_in_every_form(
            &format!(
                "{EVERYONE}, ingress: [{{action: Deny, from: [{{namespaces: {{matchExpressions: [{expression}]}}}}]}}]"
            ),
            &format!(
                "web/front shop/db 1 -> {web}\nshop/cart-0 shop/db 1 -> {shop}\nops/shell shop/db 1 -> {ops}"
            ),
        );
    }
}

#[test]
fn no_selector_matches_a_pod_on_the_host_network() {
    assert_in_every_form(
        &format!("{}, egress: [{{action: Deny, to: [{{namespaces: {{}}}}]}}]", ingress("Deny", "")),
        "ops/shell shop/db 1 -> egress
         ops/agent shop/db 1 -> allowed
         shop/db ops/agent 1 -> allowed",
    );
}

#[test]
fn nodes_match_by_address_and_even_a_pods_own_gets_no_pass() {
    assert_in_every_form(
        &format!(
            "{EVERYONE}, egress: [{{action: Deny, to: [{{nodes: {{matchLabels: {{role: worker}}}}}}]}}]"
        ),
        "web/front 192.0.2.1 10250 -> egress
         web/front ops/agent 10250 -> egress
         web/front 192.0.2.2 10250 -> allowed
         web/front shop/cart-0 10250 -> allowed
         web/front 203.0.113.1 10250 -> allowed",
    );
}

#[test]
fn a_named_port_is_looked_up_on_the_destination_with_its_protocol() {
    for (spec, stage) in [
        (ingress("Deny", "<http, stats>"), "ingress"),
        (
            format!(
                "{EVERYONE}, egress: [{{action: Deny, to: [{{namespaces: {{}}}}], <http, stats>}}]"
            ),
            "egress",
        ),
    ] {
        let table = "web/front shop/cart-0 8080 -> STAGE
             web/front shop/cart-0 3000 -> allowed
             web/front shop/cart-1 8080 -> allowed
             web/front shop/cart-1 9090 -> STAGE
             web/front shop/cart-0 8080/UDP -> allowed
             web/front shop/cart-0 8125/UDP -> STAGE
             web/front shop/cart-0 8125/TCP -> allowed";
        assert_in_every_form(&spec, &table.replace("STAGE", stage));
    }
}

#[test]
fn accepting_egress_does_not_skip_the_destinations_ingress() {
    assert_in_every_form(
        &format!(
            "{}, egress: [{{action: Accept, to: [{{namespaces: {{}}}}]}}]",
            ingress("Deny", "<TCP 1>")
        ),
        "web/front shop/db 1 -> ingress
         web/front shop/db 2 -> allowed",
    );
}

#[test]
fn networks_match_pods_too_and_each_family_by_itself() {
    let spec = format!(
        "{EVERYONE}, egress: [{{action: Deny, to: [{{networks: [0.0.0.0/0, '2001:db8::/32']}}]}}]"
    );
    for fleet in in_every_form(&spec) {
        assert_answers(
            &fleet,
            "web/front shop/db 1 -> egress
             web/front 203.0.113.1 1 -> egress
             web/front ::ffff:203.0.113.1 1 -> egress
             web/front 2001:db8::1 1 -> egress
             web/front 2001:db9::1 1 -> allowed
             web/front 10.1.1.1 1 -> egress
             web/front fd00::11 1 -> allowed",
        );
        assert_says(&ask(&fleet, "web/front shop/cart-0 1").message, "but only over IPv6");
    }
}

#[test]
fn a_domain_matches_whole_labels_in_any_case() {
    let spec = format!(
        "{EVERYONE}, egress: [{{action: Accept, to: [{{domainNames: [Example.com., '*.example.org']}}]}},
                              {{action: Deny, to: [{{networks: [0.0.0.0/0]}}]}}]"
    );
    for api in APIS {
        assert_answers(
            &fleet(&[&api.admin("names", 1, &spec)]),
            "web/batch example.com 443 -> allowed
             web/batch EXAMPLE.COM. 443 -> allowed
             web/batch www.example.com 443 -> egress
             web/batch my-example.com 443 -> egress
             web/batch a.example.org 443 -> allowed
             web/batch a.b.example.org 443 -> allowed
             web/batch example.org 443 -> egress
             web/batch badexample.org 443 -> egress
             web/batch a.example.org.evil.test 443 -> egress
             web/batch example.com=203.0.113.1 443 -> allowed
             web/batch 203.0.113.1 443 -> egress",
        );
    }
}

#[test]
fn tiers_go_in_order_and_pass_skips_the_rest_of_one() {
    for api in APIS {
        let fleet = fleet(&[
            &api.admin("z-first", 1, &ingress("Pass", "<TCP 1-3>")),
            &api.admin("y-second", 2, &ingress("Accept", "<TCP 4>")),
            &api.admin("x-third", 3, &ingress("Deny", "<TCP 1-5>")),
            &namespaced(
                "shop/db",
                "podSelector: {matchLabels: {app: db}}, ingress: [{ports: [{port: 1}, {port: 5}]}]",
            ),
            &api.baseline(&ingress("Deny", "<TCP 1-2, TCP 4>")),
        ]);
        for (call, allowed, tier) in [
            ("shop/db 1", true, Some(Tier::NetworkPolicy)),
            ("shop/db 3", false, Some(Tier::NetworkPolicy)),
            ("shop/db 4", true, Some(Tier::Admin)),
            ("shop/db 5", false, Some(Tier::Admin)),
            ("shop/cart-1 1", false, Some(Tier::Baseline)),
            ("shop/cart-1 3", true, None),
            ("shop/cart-1 4", true, Some(Tier::Admin)),
        ] {
            let verdict = ask(&fleet, &format!("web/front {call}"));
            assert_eq!((verdict.allowed, verdict.steps[1].tier), (allowed, tier), "{call}");
        }
        let refused = ask(&fleet, "web/front shop/cart-1 1");
        assert_eq!(refused.reason, ReachReason::NetworkPolicy);
        assert_eq!(refused.steps[1].rule.as_deref(), Some("ingress[0]"));
        assert!(refused.steps[1].policy.as_ref().unwrap().ends_with("NetworkPolicy/default"));
        assert_says(&refused.because[1].message, "`z-first` passes it on");
    }
}

#[test]
fn the_versions_share_priorities_and_the_older_baseline_comes_last() {
    let [old, new] = APIS;
    let last = format!("tier: Baseline, priority: 1000, {}", ingress("Pass", "<TCP 3>"));
    assert_answers(
        &fleet(&[
            &new.admin("a", 1, &ingress("Accept", "<TCP 1>")),
            &old.admin("b", 2, &ingress("Deny", "<TCP 1-2>")),
            &new.admin("c", 3, &ingress("Accept", "<TCP 2>")),
            &new.manifest("ClusterNetworkPolicy", "last", &last),
            &old.baseline(&ingress("Deny", "")),
        ]),
        "web/front shop/db 1 -> allowed
         web/front shop/db 2 -> ingress
         web/front shop/db 3 -> allowed
         web/front shop/db 4 -> ingress",
    );
}

#[test]
fn of_equal_priorities_the_denial_counts_whatever_the_names() {
    for (api, [accepts, denies]) in
        APIS.into_iter().flat_map(|api| [(api, ["a", "b"]), (api, ["b", "a"])])
    {
        let fleet = fleet(&[
            &api.admin(accepts, 5, &ingress("Accept", "")),
            &api.admin(denies, 5, &ingress("Deny", "<TCP 1>")),
        ]);
        assert_answers(&fleet, "web/front shop/db 1 -> ingress\nweb/front shop/db 2 -> allowed");
        assert_says(
            &ask(&fleet, "web/front shop/db 1").message,
            "has the same priority and disagrees",
        );
    }
}

#[test]
fn an_unknown_peer_fails_closed() {
    let rule = |action: &str, peer: &str| {
        format!(
            "{EVERYONE}, ingress: [{{action: {action}, from: [{{namespaces: {{matchLabels: {{team: web}}}}}}, {peer}], <TCP 1>}}]"
        )
    };
    for (api, peer) in APIS.into_iter().flat_map(|api| {
        ["{}", "{accounts: [x]}", "{networks: [10.0.0.0/8]}"].map(|peer| (api, peer))
    }) {
        for action in ["Deny", "Pass"] {
            assert_answers(
                &fleet(&[&api.admin("odd", 1, &rule(action, peer))]),
                "ops/shell shop/db 2/UDP -> ingress\nops/agent shop/db 2 -> ingress",
            );
        }
        assert_answers(
            &fleet(&[
                &api.admin("odd", 1, &rule("Accept", peer)),
                &api.baseline(&ingress("Deny", "<TCP 1>")),
            ]),
            "web/front shop/db 1 -> ingress\nweb/front shop/db 2 -> allowed",
        );
    }
}

#[test]
fn domain_names_where_the_api_has_none_fail_closed() {
    let rules = |action| {
        format!(
            "{EVERYONE}, egress: [{{action: {action}, to: [{{domainNames: [example.com]}}]}}, {{action: Deny, to: [{{networks: [0.0.0.0/0]}}], <TCP 1>}}]"
        )
    };
    for api in APIS {
        assert_answers(
            &fleet(&[&api.admin("a", 1, &rules("Deny"))]),
            "web/batch shop/db 2 -> egress",
        );
    }
    let call = "web/batch example.com 1";
    assert!(!ask(&fleet(&[&Api::V1alpha1.baseline(&rules("Accept"))]), call).allowed);
    assert!(ask(&fleet(&[&Api::V1alpha2.baseline(&rules("Accept"))]), call).allowed);
}

#[test]
fn what_is_unknown_grants_nothing_and_lifts_no_denial() {
    let stray = "--- {apiVersion: v1, kind: Pod, metadata: {name: p, namespace: stray}}\n";
    let from_prod = |action| {
        format!(
            "{EVERYONE}, ingress: [{{action: {action}, from: [{{namespaces: {{matchLabels: {{env: prod}}}}}}]}}]"
        )
    };
    let of_prod = "subject: {namespaces: {matchLabels: {env: prod}}}, egress: [{action: Deny, to: [{namespaces: {}}]}]";
    let to_range =
        format!("{EVERYONE}, egress: [{{action: Deny, to: [{{networks: [198.51.100.0/24]}}]}}]");
    for api in APIS {
        let closed = api.baseline(&ingress("Deny", ""));
        for (policies, call, doubt) in [
            (
                api.admin("a", 1, &from_prod("Deny")),
                "stray/p shop/db 1",
                "the labels of namespace `stray`",
            ),
            (
                api.admin("a", 1, &from_prod("Accept")) + &closed,
                "stray/p shop/db 1",
                "the labels of namespace `stray`",
            ),
            (api.admin("a", 1, of_prod), "stray/p shop/db 1", "the labels of namespace `stray`"),
            (api.admin("a", 1, &ingress("Deny", "<TCP 1>")), "web/front shop/db", "the port"),
            (api.admin("a", 1, &to_range), "web/batch example.com 1", "the other end's address"),
            (api.admin("a", 1, &to_range), "web/batch stray/p 1", "the other end's address"),
        ] {
            let verdict = ask(&fleet(&[stray, &policies]), call);
            assert_eq!(verdict.reason, ReachReason::NetworkPolicy, "{policies}");
            assert_says(&verdict.message, &format!("depending on {doubt}"));
        }
        // Here the call goes through either way.
        assert!(
            ask(&fleet(&[stray, &api.admin("a", 1, &from_prod("Accept"))]), "stray/p shop/db 1")
                .allowed
        );
    }
}
