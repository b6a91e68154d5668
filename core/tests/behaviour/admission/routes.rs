//! A write that breaks a route is let in with a warning.

use super::{create, update};
use crate::routes::{EDGE, ROUTES, store};

const BLIND: &str = "runs in `edge`, which does not see its backend";

#[test]
fn hiding_a_backend_warns_until_it_is_mended() {
    for route in ROUTES {
        let cluster = [EDGE, route].join("\n");
        update(&cluster, &store("*"), &store(".")).passes().warns(BLIND);
        update(&cluster, &store("."), &store(".,edge")).silently();
        create(&cluster, "Service shop/other | annotations: {networking.istio.io/exportTo: '.'}")
            .silently();
    }
}

#[test]
fn so_does_a_route_to_a_hidden_backend() {
    create(&[EDGE, &store(".")].join("\n"), ROUTES[0]).passes().warns(BLIND);
    create(&[EDGE, &store("edge")].join("\n"), ROUTES[0]).silently();
}

#[test]
fn so_does_a_rule_or_a_label_that_hides_it() {
    let by_label =
        "Policy shop/default | | spec: {exportToSelectors: [{matchLabels: {zone: edge}}]}";
    for route in ROUTES {
        let cluster = [EDGE, route, "Service shop/store"].join("\n");
        create(&cluster, "Policy shop/default | | spec: {exportTo: ['.']}").passes().warns(BLIND);
        create(&cluster, "Guardrail private | | spec: {limits: {exportTo: ['.']}}")
            .passes()
            .warns(BLIND);
        create(&cluster, by_label).silently();

        let labelled = "Namespace edge | labels: {zone: edge}";
        let cluster = [&cluster.replace(labelled, ""), by_label].join("\n");
        update(&cluster, labelled, "Namespace edge").passes().warns(BLIND);
    }
}
