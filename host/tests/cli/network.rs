//! `reach --from-pod`.

use insta::assert_snapshot;

use crate::{Folder, run, service};

const NETWORK: &str = "-f policies/network";

#[test]
fn refusals() {
    let calls = [
        "--to-pod web/front-0 --port 80",
        "--to-host example.com --port 443",
        "--to-address 192.0.2.10 --port 6443",
        "--to shop/cart --protocol udp",
    ];
    let answers = calls.map(|call| run(&format!("reach {NETWORK} --from-pod shop/cart-0 {call}")));
    assert!(answers.iter().all(|answer| answer.status == 1));
    assert_snapshot!(answers.map(|answer| answer.stdout).join("\n"));
}

#[test]
fn a_flag_that_would_be_ignored_is_refused() {
    for arguments in [
        "reach --from-pod web/front-0",
        "reach --from-pod web/front-0 --from web --to shop/cart",
        "reach --from-pod web/front-0 --to shop/cart --from-labels a=b",
        "reach --from-pod web/front-0 --to shop/cart --to-address 10.96.0.20",
        "reach --from-pod web/front-0 --to-host 192.0.2.10",
        "reach --from-pod web/front-0 --to shop/cart --protocol ICMP",
        "reach --from web --to-pod shop/cart-0",
        "reach --from web --to shop/cart --protocol UDP",
        "render --target filter --role egress",
        "render --target filter --role gateway --pod web/front-0",
        "render --target filter --role egress --pod web/front-0 --service shop/cart",
        "render --target istio --role egress --pod web/front-0",
    ] {
        let refused = run(&format!("{arguments} {NETWORK}"));
        assert_eq!((refused.status, refused.stdout.as_str()), (2, ""), "{arguments}");
    }
}

#[test]
fn a_broken_policy_stops_only_calls_from_pods() {
    let pod = "{apiVersion: v1, kind: Pod, metadata: {name: p}}";
    let policy = "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: a}, spec: {egres: []}}";
    let folder = Folder::with(&[("a.yaml", &service("a")), ("p.yaml", pod), ("n.yaml", policy)]);
    for (command, status) in [
        ("decide", 0),
        ("reach --from default --to default/a", 0),
        ("render --target kubernetes", 0),
        ("check", 1),
        ("reach --from-pod default/p --to-host example.com", 2),
        ("render --target filter --role egress --pod default/p", 2),
    ] {
        let outcome = folder.run(&format!("{command} -f ."));
        assert_eq!(outcome.status, status, "{command}: {}", outcome.stderr);
        assert_eq!(outcome.stderr.contains("did you mean `egress`?"), status == 2, "{command}");
    }
}
