//! A mesh of three clusters, and calls to the Services of one of them.

use exportgate_core::Source;
use serde_json::{Value, json};

pub(crate) const SERVICES_PER_NAMESPACE: usize = 10;
/// By name and region. The first has the Services that are called.
pub(crate) const CLUSTERS: [(&str, &str); 3] = [("paris", "eu"), ("dublin", "eu"), ("ohio", "us")];

/// A namespace, by its number.
#[derive(Clone, Copy)]
pub(crate) struct Space(pub usize);

impl Space {
    pub(crate) fn name(self) -> String {
        format!("space-{}", self.0)
    }

    pub(crate) fn team(self) -> String {
        format!("team-{}", self.0 / 10)
    }

    /// A guardrail keeps the Services of `cards` in their cluster, and those of `personal` in the EU.
    pub(crate) fn data(self) -> &'static str {
        ["cards", "personal", "personal"].get(self.0 % 7).unwrap_or(&"plain")
    }
}

/// One call.
pub(crate) struct Call {
    pub cluster: (&'static str, &'static str),
    pub from: Space,
    pub account: &'static str,
    pub to: Space,
    pub service: String,
    pub port: u16,
}

/// Every namespace is for its team: for itself on any port, and for two accounts on port 80.
pub(crate) fn mesh(namespaces: usize) -> Source {
    let object = |kind: &str, metadata: Value, spec: Value| {
        let version = if kind.contains("Export") { "exportgate.io/v1alpha1" } else { "v1" };
        json!({"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec}).to_string()
    };
    let guardrail = |data: &str, limits: Value| {
        let spec = json!({"namespaceSelector": {"matchLabels": {"data": data}}, "limits": limits});
        object("ExportGuardrail", json!({"name": data}), spec)
    };
    let clusters = CLUSTERS.map(|(name, region)| {
        json!({"name": name, "labels": {"region": region}, "trustDomains": [format!("{name}.example")]})
    });
    let in_eu = json!({"clusterSelector": {"matchLabels": {"region": "eu"}}});
    let root = json!({"name": "all", "namespace": "istio-system"});
    let mut objects = vec![
        object("ExportMesh", json!({"name": "default"}), json!({"clusters": clusters})),
        object("ServiceExportPolicy", root, json!({"export": "Auto"})),
        guardrail("cards", json!({"export": "Never"})),
        guardrail("personal", json!({"consumers": [in_eu]})),
    ];
    for space in (0..namespaces).map(Space) {
        let labels = json!({"team": space.team(), "data": space.data()});
        objects.push(object(
            "Namespace",
            json!({"name": space.name(), "labels": labels}),
            json!({}),
        ));
        let named = |name: &str| json!({"name": name, "namespace": space.name()});
        let spec = json!({
            "exportToSelectors": [{"matchLabels": {"team": space.team()}}],
            "consumers": [
                {"namespaceSelector": {"names": [space.name()]}},
                {"serviceAccounts": ["frontend", "checkout"], "ports": [80]},
            ],
        });
        objects.push(object("ServiceExportPolicy", named("team"), spec));
        let ports =
            json!({"ports": [{"name": "http", "port": 80}, {"name": "admin", "port": 9090}]});
        for number in 0..SERVICES_PER_NAMESPACE {
            objects.push(object("Service", named(&format!("api-{number}")), ports.clone()));
        }
    }
    Source::new("mesh.json", &objects.concat())
}

/// Calls to Services all over the mesh, in no order. Most come from the Service's own team.
pub(crate) fn calls(namespaces: usize, count: usize) -> Vec<Call> {
    let mut state = 1_u64;
    let mut below = move |bound: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        usize::try_from(state >> 33).unwrap_or_default() % bound
    };
    let mut call = || {
        let to = below(namespaces);
        let from = if below(5) == 0 { below(namespaces) } else { to / 10 * 10 + below(10) };
        Some(Call {
            cluster: *CLUSTERS.get(below(3))?,
            from: Space(from),
            account: ["frontend", "checkout", "frontend", "batch"].get(below(4))?,
            to: Space(to),
            service: format!("api-{}", below(SERVICES_PER_NAMESPACE)),
            port: if below(8) == 0 { 9090 } else { 80 },
        })
    };
    (0..count).filter_map(|_| call()).collect()
}
