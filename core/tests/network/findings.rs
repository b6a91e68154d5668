//! What `check` says of network policies.

use exportgate_core::Code;

use crate::world::{APIS, EVERYONE, namespaced};
use crate::{assert_says, fleet};

#[test]
fn equal_priorities_are_reported_where_they_may_disagree() {
    let web = "subject: {namespaces: {matchLabels: {team: web}}}";
    let spec = |subject: &str, rule: &str| format!("{subject}, egress: [{{{rule}}}]");
    let deny = "action: Deny, to: [{networks: [10.0.0.0/8]}], <TCP 1-9>";
    let accept = "action: Accept, to: [{networks: [10.1.0.0/16]}], <TCP 9>";
    for api in APIS {
        for (priority, other, is_tie) in [
            (5, spec(EVERYONE, accept), true),
            (5, spec(web, &accept.replace("Accept", "Pass")), true),
            (5, spec("subject: {namespaces: {matchLabels: {env: prod}}}", accept), true),
            (6, spec(web, accept), false),
            (5, spec(web, deny), false),
            (5, spec(web, &accept.replace("TCP 9", "UDP 9")), false),
            (5, spec(web, &accept.replace("TCP 9", "TCP 10")), false),
            (5, spec(web, &accept.replace("10.1.", "11.1.")), false),
            (5, spec("subject: {namespaces: {matchLabels: {team: shop}}}", accept), false),
            (
                5,
                spec(
                    "subject: {namespaces: {matchLabels: {kubernetes.io/metadata.name: ops}}}",
                    accept,
                ),
                false,
            ),
            (
                5,
                format!("{web}, ingress: [{{action: Accept, from: [{{namespaces: {{}}}}]}}]"),
                false,
            ),
        ] {
            let findings =
                fleet(&[&api.admin("a", 5, &spec(web, deny)), &api.admin("b", priority, &other)])
                    .check();
            let codes = findings.iter().map(|finding| finding.code).collect::<Vec<_>>();
            assert_eq!(codes, Vec::from_iter(is_tie.then_some(Code::PriorityTie)), "{other}");
        }
        assert_eq!(
            fleet(&[&api.admin("a", 0, &spec(web, deny)), &api.baseline(&spec(web, accept))])
                .check(),
            []
        );
    }
}

#[test]
fn an_unknown_peer_is_reported_with_what_it_does() {
    let rule = |action| {
        format!("{EVERYONE}, egress: [{{name: r, action: {action}, to: [{{node: {{}}}}]}}]")
    };
    for api in APIS {
        for (policy, words) in [
            (
                api.admin("a", 1, &rule("Pass")),
                "the type `node`, which is unknown there, so the rule denies everything",
            ),
            (api.admin("a", 1, &rule("Accept")), "so the rule matches nothing"),
            (
                namespaced("shop/p", "ingress: [{from: [{}]}]"),
                "an empty peer, so that peer matches nothing",
            ),
        ] {
            let findings = fleet(&[&policy]).check();
            assert_eq!(
                findings.iter().map(|finding| finding.code).collect::<Vec<_>>(),
                [Code::UnknownPeer]
            );
            assert_says(&findings[0].message, words);
        }
    }
}
