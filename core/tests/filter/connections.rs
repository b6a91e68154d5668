//! A sidecar judges an HTTP connection once, unless its requests could be judged differently.

use exportgate_core::filter::{Event, Filter, Role, Step};

use crate::proxy::{Fake, config, fleet};

const CART: &str = "Service shop/cart {selector: {app: cart}, ports: [{port: 8080}]}";
const ONLY_WEB: &str =
    "ServiceExportPolicy shop/default {consumers: [{namespaceSelector: {names: [web]}}]}";

fn sidecar(more: &[&str]) -> Filter {
    let mesh = "ExportMesh default {clusters: [{name: east, trustDomains: [east]}]}";
    let pod = Fake::default().with("xds.node.metadata.NAMESPACE", "shop");
    let pod = pod.with_pair("xds.node.metadata.LABELS", "app", "cart");
    pod.compile(&config(&fleet(&[&[mesh, CART], more].concat()), Role::Sidecar, |_| {}))
}

fn connection(id: u64, namespace: &str) -> Fake {
    let call = Fake::default().with("connection.id", id.to_le_bytes());
    call.with("destination.address", "10.1.0.9:8080").certified("east", namespace)
}

/// The answer to one request, and what the proxy was asked for it.
fn request(filter: &Filter, connection: &Fake) -> (Step, Vec<String>) {
    let call = connection.clone();
    (filter.on(Event::CallerData, &call), call.asked.take())
}

#[test]
fn an_allowed_connection_is_only_asked_for_its_id_and_lets_no_other_in() {
    let filter = sidecar(&[ONLY_WEB]);
    assert_eq!(request(&filter, &connection(0, "other")).0, Step::Refuse);
    let (step, asked) = request(&filter, &connection(7, "web"));
    assert_eq!((step, asked.len()), (Step::Pass, 3), "{asked:?}");
    assert_eq!(request(&filter, &connection(7, "web")), (Step::Pass, vec!["connection.id".into()]));
    for id in [0, 8, 7 + 1024, 7 + (1 << 32), u64::MAX] {
        for _ in 0..2 {
            assert_eq!(request(&filter, &connection(id, "other")).0, Step::Refuse, "{id}");
        }
    }
}

#[test]
fn each_request_is_judged_where_a_header_the_route_or_the_time_has_a_say() {
    let by_address =
        "ServiceExportPolicy shop/default {consumers: [{sourceAddresses: [{value: 10.2.0.0/16}]}]}";
    let lapsing = "ExportGuardrail g {limits: {consumers: [{namespaceSelector: {names: [web]}}]}, \
                   except: [{serviceSelector: {names: [cart]}, until: '2999-01-01T00:00:00Z'}]}";
    let neighbour = "Service shop/till {selector: {app: till}, ports: [{port: 8080}]}";
    let call = connection(7, "web").with("source.address", "10.2.0.1:40000");
    for more in [&[by_address][..], &[lapsing], &[ONLY_WEB, neighbour]] {
        let filter = sidecar(more);
        let ((first, mut asked), second) = (request(&filter, &call), request(&filter, &call));
        assert_eq!((first, asked.remove(0)), (Step::Pass, "connection.id".into()), "{more:?}");
        assert_eq!(second, (Step::Pass, asked), "{more:?}");
    }
}
