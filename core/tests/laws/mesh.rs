//! Random meshes, as plain manifests. Names come from small pools, so that rules and objects meet.

use std::collections::BTreeMap;

use exportgate_core::{Fleet, Options, Reach, ReachReason, Source};
use proptest::collection::{btree_map, vec};
use proptest::option::{of, weighted};
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

pub(crate) const CLUSTERS: &[&str] = &["east", "west"];
const NAMESPACES: &[&str] = &["shop", "shop", "pay", "pr-1", "istio-system", "kube-system"];
const CALLERS: &[&str] = &["shop", "pay", "pr-1", "pr-2", "web"];
const SERVICES: &[&str] = &["api", "api", "db", "istiod"];
const OURS: &str = "exportgate.io/v1alpha1";

/// Exceptions lapse before this, at it, and after it.
pub(crate) const NOW: &str = "2027-02-01T00:00:00Z";

pub(crate) fn options() -> Options {
    let mut options = Options::default();
    options.now = NOW.parse().ok();
    options
}

/// The same cases on every run. `PROPTEST_CASES` asks for more.
pub(crate) fn config(cases: u32) -> ProptestConfig {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |more| more.parse().unwrap_or(cases));
    let seed = RngSeed::Fixed(1645);
    ProptestConfig { cases, rng_seed: seed, failure_persistence: None, ..ProptestConfig::default() }
}

/// A manifest, for one cluster or for all.
#[derive(Clone, Debug)]
pub(crate) struct Placed {
    pub cluster: Option<&'static str>,
    pub manifest: Value,
}

/// Valid manifests, none of them twice at one scope.
#[derive(Clone, Debug)]
pub(crate) struct Mesh(pub Vec<Placed>);

impl Mesh {
    /// One source for each manifest, after one that names each cluster.
    pub(crate) fn sources(&self) -> Vec<Source> {
        let named = CLUSTERS.iter().map(|name| Source::new(name, "").in_cluster(name));
        let placed = self.0.iter().map(|Placed { cluster, manifest }| {
            let source = Source::new("mesh.json", &manifest.to_string());
            cluster.iter().copied().fold(source, Source::in_cluster)
        });
        named.chain(placed).collect()
    }

    pub(crate) fn fleet(&self) -> Fleet {
        Fleet::read(&self.sources(), options()).unwrap()
    }
}

pub(crate) fn mesh() -> impl Strategy<Value = Mesh> {
    let placed = |manifest: BoxedStrategy<Value>, count| {
        let cluster = weighted(0.25, select(CLUSTERS));
        vec((cluster, manifest).prop_map(|(cluster, manifest)| Placed { cluster, manifest }), count)
    };
    let parts = vec![
        placed(service().boxed(), 3..8),
        placed(namespace().boxed(), 1..6),
        placed(service_export().boxed(), 0..4),
        placed(route().boxed(), 0..4),
        placed(policy().boxed(), 0..7),
        placed(guardrail().boxed(), 0..3),
        placed(export_mesh().boxed(), 0..3),
        placed(mesh_config().boxed(), 0..2),
    ];
    parts.prop_map(|parts| {
        let by_identity = parts
            .into_iter()
            .flatten()
            .map(|placed| ((identity(&placed.manifest), placed.cluster), placed));
        Mesh(by_identity.collect::<BTreeMap<_, _>>().into_values().collect())
    })
}

pub(crate) fn identity(manifest: &Value) -> String {
    let metadata = &manifest["metadata"];
    format!("{}/{}/{}", manifest["kind"], metadata["namespace"], metadata["name"])
}

/// A call that names both clusters or leaves the caller's unknown. See [`Mesh::aim`].
pub(crate) fn call() -> impl Strategy<Value = Value> {
    let cluster = select(&["@east", "@west", "@north", ""][..]);
    let from = (select(CALLERS), select(&["", "/front"][..]), cluster);
    let address = of(select(&["10.1.2.3", "::ffff:10.1.2.3", "192.0.2.1", "2001:db8::1"][..]));
    let port = weighted(0.8, select(&[80, 80, 9090, 81][..]));
    (from, select(CLUSTERS), port, address, of(labels())).prop_map(
        |(from, to, port, address, pod)| {
            let from = format!("{}{}{}", from.0, from.1, from.2);
            json!({"from": from, "to": to, "port": port, "fromAddress": address, "fromLabels": pod})
        },
    )
}

impl Mesh {
    /// Each of `calls`, made to each Service that any cluster has.
    pub(crate) fn aim(&self, calls: &[Value]) -> Vec<Reach> {
        let services = self.0.iter().filter(|placed| placed.manifest["kind"] == "Service");
        let aimed = services.flat_map(|service| {
            let field = |key: &str| service.manifest["metadata"][key].as_str().unwrap();
            calls.iter().cloned().map(move |mut call| {
                let cluster = call["to"].as_str().unwrap();
                call["to"] = format!("{}/{}@{cluster}", field("namespace"), field("name")).into();
                serde_json::from_value(call).unwrap()
            })
        });
        aimed.collect()
    }
}

/// Drops nulls, so that an absent option is an absent field.
fn pruned(value: Value) -> Value {
    match value {
        Value::Array(elements) => elements.into_iter().map(pruned).collect(),
        Value::Object(entries) => {
            entries.into_iter().filter(|(_, v)| !v.is_null()).map(|(k, v)| (k, pruned(v))).collect()
        }
        other => other,
    }
}

fn manifest(api_version: &str, kind: &str, metadata: &Value, spec: &Value) -> Value {
    pruned(json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}))
}

fn labels() -> impl Strategy<Value = Value> {
    btree_map(select(&["a", "b"][..]), select(&["1", "2"][..]), 0..3).prop_map(|map| json!(map))
}

fn selector(names: &'static [&'static str]) -> impl Strategy<Value = Value> {
    let key = || select(&["a", "b"][..]);
    prop_oneof![
        3 => subsequence(names, 1..3).prop_map(|names| json!({"names": names})),
        2 => key().prop_map(|key| json!({"matchLabels": {key: "1"}})),
        1 => (key(), select(&["In", "NotIn"][..])).prop_map(|(key, operator)| {
            json!({"matchExpressions": [{"key": key, "operator": operator, "values": ["2"]}]})
        }),
        1 => (select(names), key(), select(&["Exists", "DoesNotExist"][..])).prop_map(|(name, key, operator)| {
            json!({"names": [name], "matchExpressions": [{"key": key, "operator": operator}]})
        }),
    ]
}

fn namespace_selector() -> impl Strategy<Value = Value> {
    let by_name = json!({"matchLabels": {"kubernetes.io/metadata.name": "pay"}});
    prop_oneof![6 => selector(&["shop", "p*", "*-1", "?eb"]), 1 => Just(by_name)]
}

fn scope(density: f64) -> impl Strategy<Value = Value> {
    let selectors = (
        weighted(density, selector(&["api", "d?", "*"])),
        weighted(density, namespace_selector()),
        weighted(density / 2.0, selector(&["east", "w*", "north"])),
    );
    selectors.prop_map(|(service, namespace, cluster)| {
        json!({"serviceSelector": service, "namespaceSelector": namespace, "clusterSelector": cluster})
    })
}

fn consumer() -> impl Strategy<Value = Value> {
    let addresses =
        vec![json!({"value": "10.0.0.0/8"}), json!({"type": "NamedAddress", "value": "office"})];
    prop_oneof![
        Just(json!({})),
        selector(&["east", "w*", "north"]).prop_map(|it| json!({"clusterSelector": it})),
        namespace_selector().prop_map(|it| json!({"namespaceSelector": it})),
        Just(json!({"serviceAccounts": ["front"], "ports": ["http"]})),
        Just(json!({"podSelector": {"matchLabels": {"a": "1"}}})),
        subsequence(addresses, 1..3).prop_map(|it| json!({"sourceAddresses": it})),
        Just(json!({"ipFamilies": ["IPv6"]})),
        subsequence(vec![json!(80), json!("9000-9100")], 1..3).prop_map(|it| json!({"ports": it})),
    ]
}

/// At least one of the fields that a policy sets and a guardrail limits.
fn settings() -> impl Strategy<Value = Value> {
    let names = subsequence(&[".", "web", "pay", "pr-*", "*-1"][..], 1..4);
    let export_to = prop_oneof![
        1 => select(&["*", "~"][..]).prop_map(|alone| json!({"exportTo": [alone]})),
        4 => (names, weighted(0.3, vec(namespace_selector(), 1..3)))
            .prop_map(|(names, selectors)| json!({"exportTo": names, "exportToSelectors": selectors})),
        1 => vec(namespace_selector(), 1..3).prop_map(|it| json!({"exportToSelectors": it})),
    ];
    let export = of(select(&["Auto", "Manual", "Never"][..]));
    (export, of(export_to), weighted(0.35, vec(consumer(), 0..3))).prop_map(
        |(export, export_to, consumers)| {
            let export = export.or((export_to.is_none() && consumers.is_none()).then_some("Auto"));
            merged(json!({"export": export, "consumers": consumers}), &json!(export_to))
        },
    )
}

fn merged(mut map: Value, more: &Value) -> Value {
    for (key, value) in more.as_object().into_iter().flatten() {
        map[key] = value.clone();
    }
    map
}

fn policy() -> impl Strategy<Value = Value> {
    let namespace = select(&["istio-system", "istio-system", "shop", "shop", "pay"][..]);
    let identity = (namespace, select(&["p", "q", "r"][..]));
    (identity, scope(0.35), weighted(0.3, 499..502), settings()).prop_map(
        |((namespace, name), mut spec, priority, settings)| {
            spec["priority"] = json!(priority);
            if namespace != "istio-system" {
                spec["namespaceSelector"].take();
            }
            let metadata = json!({"namespace": namespace, "name": name});
            manifest(OURS, "ServiceExportPolicy", &metadata, &merged(spec, &settings))
        },
    )
}

/// Those settings, and at times a limit on routes.
fn limits() -> impl Strategy<Value = Value> {
    let routes = vec![json!({"ingressClass": "internal"}), json!({"gateway": "shop/int*"})];
    (settings(), weighted(0.4, subsequence(routes, 0..3)))
        .prop_map(|(settings, routes)| merged(settings, &json!({"routes": routes})))
}

fn exception() -> impl Strategy<Value = Value> {
    let scope = scope(0.6).prop_filter("no selector", |it| pruned(it.clone()) != json!({}));
    let until = of(select(
        &["2027-01-01T00:00:00Z", NOW, "2027-03-01T00:00:00Z", "2027-04-01T00:00:00Z"][..],
    ));
    (scope, of(limits()), until).prop_map(|(scope, limits, until)| {
        merged(scope, &json!({"limits": limits, "until": until}))
    })
}

pub(crate) fn guardrail() -> impl Strategy<Value = Value> {
    let name = select(&["g", "h", "i"][..]);
    (name, scope(0.4), vec(exception(), 0..3), weighted(0.15, Just("Warn")), limits()).prop_map(
        |(name, scope, except, enforcement, limits)| {
            let spec = json!({"except": except, "enforcement": enforcement, "limits": limits});
            manifest(OURS, "ExportGuardrail", &json!({"name": name}), &merged(spec, &scope))
        },
    )
}

/// Labels and annotations, with markers among them.
fn marked() -> impl Strategy<Value = Value> {
    let export = weighted(0.2, select(&["auto", "Manual", "false", "oops"][..]));
    let export_to = weighted(0.25, select(&["*", "~", ".", "web, pay", ".,Web", "~,web", ""][..]));
    (labels(), export, export_to).prop_map(|(mut labels, export, export_to)| {
        labels["exportgate.io/export"] = json!(export);
        json!({"labels": labels, "annotations": {"networking.istio.io/exportTo": export_to}})
    })
}

fn namespace() -> impl Strategy<Value = Value> {
    (select(&["shop", "pay", "pr-1", "web"][..]), marked()).prop_map(|(name, marked)| {
        manifest("v1", "Namespace", &merged(marked, &json!({"name": name})), &Value::Null)
    })
}

fn named() -> impl Strategy<Value = Value> {
    (select(NAMESPACES), select(SERVICES))
        .prop_map(|(ns, name)| json!({"namespace": ns, "name": name}))
}

fn service() -> impl Strategy<Value = Value> {
    let global = weighted(0.3, select(&["true", "true", "false"][..]));
    let rarely = |value| weighted(0.05, Just(value));
    let others = (global.clone(), weighted(0.1, select(&["true", "false"][..])), global.clone());
    (named(), marked(), global, others, rarely("ExternalName"), rarely("true")).prop_map(
        |(named, mut marked, global, (cilium, shared, linkerd), kind, mirrored)| {
            marked["annotations"]["service.cilium.io/global"] = json!(cilium);
            marked["annotations"]["service.cilium.io/shared"] = json!(shared);
            marked["labels"]["mirror.linkerd.io/exported"] = json!(linkerd);
            marked["labels"]["istio.io/global"] = json!(global);
            marked["labels"]["mirror.linkerd.io/mirrored-service"] = json!(mirrored);
            let ports = json!([{"name": "http", "port": 80}, {"name": "metrics", "port": 9090}]);
            manifest(
                "v1",
                "Service",
                &merged(named, &marked),
                &json!({"type": kind, "ports": ports}),
            )
        },
    )
}

fn service_export() -> impl Strategy<Value = Value> {
    (named(), weighted(0.2, Just("exportgate"))).prop_map(|(mut metadata, manager)| {
        metadata["labels"] = json!({"app.kubernetes.io/managed-by": manager});
        manifest("multicluster.x-k8s.io/v1alpha1", "ServiceExport", &metadata, &Value::Null)
    })
}

/// An Ingress or an `HTTPRoute` to a Service of its own namespace.
fn route() -> impl Strategy<Value = Value> {
    (named(), select(&["internal", "public"][..]), any::<bool>()).prop_map(
        |(named, entry, is_ingress)| {
            let backend = json!({"name": named["name"]});
            if is_ingress {
                let spec =
                    json!({"ingressClassName": entry, "defaultBackend": {"service": backend}});
                manifest("networking.k8s.io/v1", "Ingress", &named, &spec)
            } else {
                let spec =
                    json!({"parentRefs": [{"name": entry}], "rules": [{"backendRefs": [backend]}]});
                manifest("gateway.networking.k8s.io/v1", "HTTPRoute", &named, &spec)
            }
        },
    )
}

fn export_mesh() -> impl Strategy<Value = Value> {
    let profile = weighted(0.6, select(&["MCS", "Istio", "IstioAmbient", "Cilium", "Linkerd"][..]));
    let clusters = (subsequence(CLUSTERS, 0..3), labels(), labels()).prop_map(|(names, a, b)| {
        names
            .iter()
            .zip([a, b])
            .map(|(name, labels)| json!({"name": name, "labels": labels}))
            .collect()
    });
    (profile, clusters, of(Just(["2001:db8::/32"]))).prop_map(|(profile, clusters, office): (_, Value, _)| {
        let spec = json!({"profile": profile, "clusters": clusters, "namedAddresses": {"office": office}});
        manifest(OURS, "ExportMesh", &json!({"name": "default"}), &spec)
    })
}

fn mesh_config() -> impl Strategy<Value = Value> {
    let hosts = &[
        "*",
        "*.shop.svc.cluster.local",
        "api.shop.svc.cluster.local",
        "db.kube-system.svc.cluster.local",
    ];
    let setting = (select(&hosts[..]), any::<bool>())
        .prop_map(|(host, local)| json!({"settings": {"clusterLocal": local}, "hosts": [host]}));
    let by_label = json!({"matchLabels": {"a": "1"}});
    let scopes = vec![
        json!({"scope": "GLOBAL", "servicesSelector": {"matchLabels": {"istio.io/global": "true"}}}),
        json!({"scope": "GLOBAL", "namespaceSelector": by_label}),
        json!({"scope": "LOCAL"}),
    ];
    let export_to = of(select(vec![json!(["."]), json!([".", "web"]), json!(["*"])]));
    let (scopes, discovery) =
        (weighted(0.3, subsequence(scopes, 1..3)), weighted(0.15, Just([by_label])));
    (vec(setting, 0..4), export_to, scopes, discovery).prop_map(|(settings, export_to, scopes, discovery)| {
        let mesh = pruned(json!({
            "serviceSettings": settings,
            "defaultServiceExportTo": export_to,
            "serviceScopeConfigs": scopes,
            "discoverySelectors": discovery,
        }));
        let metadata = json!({"namespace": "istio-system", "name": "istio"});
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"mesh": mesh.to_string()}})
    })
}

/// What exportgate's own steps make of a call. They come first, so a later reason means that they let it by.
pub(crate) fn our_reason(fleet: &Fleet, call: &Reach) -> ReachReason {
    let reason = fleet.reach(call).unwrap().reason;
    if reason > ReachReason::Guardrail { ReachReason::Allowed } else { reason }
}
