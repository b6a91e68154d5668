//! The filter's role `egress`, with a stand-in for the proxy. `tests/tests/filter` has the real one.

use std::cell::RefCell;
use std::net::SocketAddr;

use exportgate_core::filter::{Event, Filter, Options, Proxy, Role, Step};
use exportgate_core::{Error, Fleet, Stage};
use serde_json::Value;

use crate::world::{APIS, EVERYONE, in_every_form, namespaced};
use crate::{ask, assert_says, fleet};

#[derive(Default)]
struct Request {
    destination: String,
    authority: String,
    rule: RefCell<String>,
}

impl Proxy for Request {
    fn property(&self, path: &[&str]) -> Option<Vec<u8>> {
        (path == ["destination", "address"]).then(|| self.destination.clone().into())
    }

    fn set_property(&self, key: &str, value: &[u8]) {
        if key == "exportgate.rule" {
            self.rule.replace(String::from_utf8(value.into()).unwrap());
        }
    }

    fn header(&self, name: &str) -> Option<Vec<u8>> {
        (name == ":authority").then(|| self.authority.clone().into())
    }

    fn count(&self, _counter: usize) {}
}

fn config(fleet: &Fleet, pod: &str) -> Result<Value, Error> {
    let mut options = Options::default();
    options.pod = Some(pod.parse()?);
    Ok(serde_json::to_value(fleet.filter_config(None, Role::Egress, &options)?).unwrap())
}

fn load(config: &Value) -> Result<Filter, Error> {
    Filter::new(config.to_string().as_bytes(), &Request::default())
}

fn filter(fleet: &Fleet) -> Filter {
    load(&config(fleet, "web/front").unwrap()).unwrap()
}

/// The rule that refuses the request, if any does.
fn refusal(filter: &Filter, destination: &str, authority: &str) -> Option<String> {
    let request = Request {
        destination: destination.into(),
        authority: authority.into(),
        ..Request::default()
    };
    (filter.on(Event::CallerData, &request) != Step::Pass).then(|| request.rule.take())
}

#[test]
fn it_refuses_the_addresses_that_reach_refuses_on_egress() {
    let rules = [
        "to: [{namespaces: {matchLabels: {team: shop}}}], <http, TCP 80>",
        "to: [{pods: {namespaceSelector: {}, podSelector: {matchExpressions: [{key: track, operator: NotIn, values: [canary]}]}}}]",
        "to: [{nodes: {matchLabels: {role: worker}}}]",
        "to: [{networks: [10.2.0.0/16, 'fd00::/64', 203.0.113.0/24]}], <TCP 8000-9000, UDP 80>",
    ];
    let otherwise = ["", "{action: Deny, to: [{networks: [0.0.0.0/0, '::/0']}]}"];
    let mut fleets = vec![fleet(&[&namespaced(
        "web/p",
        "egress: [{to: [{ipBlock: {cidr: 10.0.0.0/8, except: [10.2.1.2/32]}}]}]",
    )])];
    for (rule, (action, last)) in rules
        .iter()
        .flat_map(|rule| ["Deny", "Accept"].into_iter().zip(otherwise).map(move |it| (rule, it)))
    {
        fleets.extend(in_every_form(&format!(
            "{EVERYONE}, egress: [{{action: {action}, {rule}}}, {last}]"
        )));
    }
    let addresses = "10.1.1.1 fd00::11 10.2.1.2 10.2.1.3 10.2.2.1 192.0.2.1 192.0.2.2 203.0.113.1 ::ffff:10.2.1.2";
    for fleet in &fleets {
        let (filter, mut answers) = (filter(fleet), Vec::new());
        for (address, port) in
            addresses.split(' ').flat_map(|it| [80, 8080, 9090].map(|port| (it, port)))
        {
            let step = ask(fleet, &format!("web/front {address} {port}")).steps.remove(0);
            let destination = SocketAddr::new(address.parse().unwrap(), port).to_string();
            let refused = refusal(&filter, &destination, "any.example");
            assert_eq!(
                (step.stage, step.allowed),
                (Stage::Egress, refused.is_none()),
                "{destination}"
            );
            assert!(refused.is_none_or(|rule| rule.starts_with(&step.policy.unwrap())));
            answers.push(step.allowed);
        }
        assert!(answers.contains(&true) && answers.contains(&false));
    }
}

#[test]
fn a_name_opens_only_addresses_outside_the_cluster_and_lifts_no_earlier_denial() {
    let spec = format!(
        "{EVERYONE}, egress: [{{name: never, action: Deny, to: [{{networks: [198.51.100.0/24]}}]}},
         {{action: Accept, to: [{{domainNames: ['*.example.com']}}], <TCP 443>}},
         {{name: rest, action: Deny, to: [{{networks: [0.0.0.0/0]}}]}}]"
    );
    for api in APIS {
        let filter = filter(&fleet(&[&api.admin("out", 1, &spec)]));
        for (destination, authority, rule) in [
            ("203.0.113.1:443", "api.example.com", None),
            ("203.0.113.1:443", "API.Example.com.:8443", None),
            ("203.0.113.1:80", "api.example.com:443", Some("rest")),
            ("203.0.113.1:443", "example.com", Some("rest")),
            ("203.0.113.1:443", ".example.com", Some("rest")),
            ("203.0.113.1:443", "other.test/.example.com", Some("rest")),
            ("203.0.113.1:443", "api.example.com:1@other.test", Some("rest")),
            ("203.0.113.1:443", "", Some("rest")),
            ("198.51.100.1:443", "api.example.com", Some("never")),
            ("10.2.1.3:443", "api.example.com", Some("rest")),
            ("10.1.9.9:443", "api.example.com", Some("rest")),
            ("192.0.2.2:443", "api.example.com", Some("rest")),
            ("10.96.0.10:443", "api.example.com", Some("rest")),
            ("", "api.example.com", Some("never")),
        ] {
            let refused = refusal(&filter, destination, authority);
            let found =
                refused.as_deref().map(|name| name.split_once("NetworkPolicy/out#").unwrap().1);
            assert_eq!(found, rule, "{destination} {authority}");
        }
    }
}

#[test]
fn a_services_address_is_open_only_if_every_endpoint_is() {
    let manual = "--- {apiVersion: v1, kind: Service, metadata: {name: manual, namespace: shop}, spec: {clusterIP: 10.96.0.11, ports: [{port: 80}]}}\n";
    let to = |labels| {
        format!("to: [{{namespaceSelector: {{}}, podSelector: {{matchLabels: {labels}}}}}]")
    };
    for (rule, cart, unlisted) in [
        (to("{app: cart}"), true, false),
        (to("{track: stable}"), false, false),
        ("ports: [{port: http}]".to_owned(), true, false),
        ("ports: [{port: 80}]".to_owned(), false, false),
        ("to: [{ipBlock: {cidr: 10.96.0.0/12}}]".to_owned(), false, false),
        ("to: [{ipBlock: {cidr: 0.0.0.0/0}}]".to_owned(), true, true),
    ] {
        let filter =
            filter(&fleet(&[manual, &namespaced("web/p", &format!("egress: [{{{rule}}}]"))]));
        let is_open = |address| refusal(&filter, address, "").is_none();
        assert_eq!(
            (is_open("10.96.0.10:80"), is_open("10.96.0.11:80")),
            (cart, unlisted),
            "{rule}"
        );
    }
}

#[test]
fn a_pod_that_came_later_is_not_taken_for_the_outside() {
    for fleet in in_every_form(&format!(
        "{EVERYONE}, egress: [{{action: Deny, to: [{{namespaces: {{matchLabels: {{team: shop}}}}}}]}}]"
    )) {
        let filter = filter(&fleet);
        let is_open = ["10.1.9.9:1", "10.1.0.2:1", "203.0.113.1:1"]
            .map(|to| refusal(&filter, to, "").is_none());
        assert_eq!(is_open, [false, true, true]);
    }
}

#[test]
fn the_configuration_has_only_what_the_workloads_rules_ask_about() {
    let policy = namespaced(
        "web/p",
        "podSelector: {matchLabels: {app: front}}, egress: [{to: [{podSelector: {matchLabels: {app: db}}}]}]",
    );
    let fleet = fleet(&[&policy]);
    let own = config(&fleet, "web/front").unwrap().to_string();
    assert!(own.contains("10.2.1.3") && !own.contains("canary") && !own.contains("null"), "{own}");
    let free = config(&fleet, "web/batch").unwrap();
    assert!(!free.to_string().contains("10.2.1.3"));
    assert_eq!(refusal(&load(&free).unwrap(), "10.2.1.3:1", ""), None);
}

#[test]
fn a_configuration_that_lost_its_rules_is_refused_and_none_is_made_from_invalid_ones() {
    let whole =
        config(&fleet(&[&namespaced("web/p", "policyTypes: [Egress]")]), "web/front").unwrap();
    for (parent, key) in [
        ("", "egress"),
        ("/egress", "policies"),
        ("/egress", "groups"),
        ("/egress/policies/0", "rules"),
    ] {
        let mut cut = whole.clone();
        cut.pointer_mut(parent).unwrap().as_object_mut().unwrap().remove(key).unwrap();
        assert_says(&load(&cut).unwrap_err().message, &format!("`{key}`"));
    }
    let broken = fleet(&[&namespaced("web/p", "policyTypes: [egress]")]);
    assert_eq!(config(&broken, "web/front").unwrap_err().findings.len(), 1);
    let podless = fleet(&[]).filter_config(None, Role::Egress, &Options::default());
    assert_says(&podless.unwrap_err().message, "needs `--pod`");
}
