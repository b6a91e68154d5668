//! Random AuthorizationPolicies and PeerAuthentications around the pod `shop/cart`.

use serde_json::{Value, json};

use crate::dice::Dice;
use crate::manifests::{object, with};

pub(crate) fn security(kind: &str, name: &str, spec: &Value) -> Value {
    object("security.istio.io/v1", kind, name, spec)
}

/// `ports` are the pod's.
pub(crate) fn random_authorization(dice: &mut Dice, index: usize, ports: &[u16]) -> Value {
    let home = dice.pick(&["shop", "shop", "shop", "shop", "istio-system", "pay"]);
    let action = dice.maybe(80, &json!(["ALLOW", "ALLOW", "DENY", "DENY", "DENY", "AUDIT"]));
    let count = if action.is_null() { dice.below(3) } else { 1 + dice.below(2) };
    let rules: Vec<_> = (0..count).map(|_| random_rule(dice, ports)).collect();
    let selectors = json!([{"app": "cart"}, {"app": "cart", "version": "v1"}, {"app": "cart", "version": "v2"}]);
    let selector = dice.percent(40).then(|| json!({"matchLabels": dice.maybe(100, &selectors)}));
    let spec = json!({"selector": selector, "action": action, "rules": rules});
    // Istio takes a dry run of these two actions only.
    let is_dry_run = dice.percent(8) && action != "AUDIT";
    let annotations = json!({"istio.io/dry-run": is_dry_run.then_some("true")});
    let name = format!("{home}/policy-{index}");
    with(security("AuthorizationPolicy", &name, &spec), "annotations", &annotations)
}

fn random_rule(dice: &mut Dice, ports: &[u16]) -> Value {
    let ports: Value = ports.iter().map(ToString::to_string).chain(["80".to_owned()]).collect();
    let namespaces = json!(["web", "pay", "shop", "prod-*", "*b", "*", "legacy"]);
    let principals = json!([
        "cluster.local/ns/web/sa/front",
        "corp.example/ns/web/sa/batch",
        "old.example/ns/pay/sa/front",
        "other.example/ns/web/sa/front",
        "cluster.local/ns/web/*",
        "corp.example/*",
        "*/sa/front",
        "*/ns/shop/sa/admin",
        "*",
    ]);
    let ranges = json!(["127.0.0.0/8", "10.0.0.0/8", "127.0.0.1"]);
    let sources = [
        ("namespaces", &namespaces),
        ("namespaces", &namespaces),
        ("principals", &principals),
        ("principals", &principals),
        ("ipBlocks", &ranges),
        ("remoteIpBlocks", &ranges),
        ("requestPrincipals", &json!(["*"])),
    ];
    let operations = [
        ("ports", &ports),
        ("ports", &ports),
        ("ports", &ports),
        ("methods", &json!(["GET", "DELETE"])),
        ("paths", &json!(["/admin/*", "/", "*"])),
        ("hosts", &json!(["cart", "*.shop"])),
    ];
    let keys = [
        ("source.namespace", &namespaces),
        ("source.principal", &principals),
        ("source.ip", &ranges),
        ("destination.port", &ports),
        ("request.headers[x-team]", &json!(["a"])),
    ];
    let accounts = [("serviceAccounts", &json!(["web/front", "admin", "pay/front"]))];
    // Istio takes no account beside a namespace or a principal.
    let sources = if dice.percent(12) { &accounts[..] } else { &sources };
    let from = dice.percent(75).then(|| random_alternatives(dice, "source", sources));
    let to = dice.percent(40).then(|| random_alternatives(dice, "operation", &operations));
    let when = dice.percent(20).then(|| {
        let (key, choices) = dice.pick(&keys);
        json!([{"key": key, dice.pick(&["values", "notValues"]): some_values(dice, choices)}])
    });
    json!({"from": from, "to": to, "when": when})
}

/// One or two of them, each with one or two of `fields`, some negated.
fn random_alternatives(dice: &mut Dice, key: &str, fields: &[(&str, &Value)]) -> Value {
    let alternative = |dice: &mut Dice| {
        let mut conditions = json!({});
        for _ in 0..=usize::from(dice.percent(30)) {
            let (name, choices) = dice.pick(fields);
            let (first, rest) = name.split_at(1);
            let name = if dice.percent(30) {
                format!("not{}{rest}", first.to_uppercase())
            } else {
                name.to_owned()
            };
            conditions[name] = some_values(dice, choices);
        }
        json!({key: conditions})
    };
    (0..=usize::from(dice.percent(25))).map(|_| alternative(dice)).collect()
}

fn some_values(dice: &mut Dice, choices: &Value) -> Value {
    (0..=dice.below(2)).map(|_| dice.maybe(100, choices)).collect()
}

/// At most one for the mesh, one for the namespace and one for the pod.
pub(crate) fn random_peer_authentications(dice: &mut Dice, ports: &[u16]) -> Vec<Value> {
    let modes = json!(["STRICT", "STRICT", "PERMISSIVE", "DISABLE", "UNSET"]);
    let mut policies = Vec::new();
    for name in ["istio-system/default", "shop/default", "shop/cart"] {
        let mut spec = json!({"mtls": {"mode": dice.maybe(90, &modes)}});
        if name == "shop/cart" {
            spec["selector"] = json!({"matchLabels": {"version": dice.pick(&["v1", "v1", "v2"])}});
            let port = dice.pick(&[ports, &[80]].concat()).to_string();
            let by_port = json!([{port: {"mode": dice.maybe(100, &modes)}}]);
            spec["portLevelMtls"] = dice.maybe(60, &by_port);
        }
        policies.extend(dice.percent(40).then(|| security("PeerAuthentication", name, &spec)));
    }
    policies
}
