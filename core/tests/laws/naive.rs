//! The reference: the manual's tables, walked over raw manifests with no index and no shared code.
//!
//! It knows what the generator can produce, and no more.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use serde_json::{Value, json};

use crate::mesh::{Mesh, NOW, identity};

const ROOT: &str = "istio-system";
const MODES: [&str; 3] = ["Never", "Manual", "Auto"];

pub(crate) struct Cluster<'a> {
    name: &'a str,
    objects: Vec<&'a Value>,
    spec: &'a Value,
    mesh_config: Value,
}

/// A name, and labels. Null stands for unknown.
struct Thing {
    name: Value,
    labels: Value,
    is_namespace: bool,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn has(values: &Value, wanted: &str) -> bool {
    list(values).iter().any(|value| value == wanted)
}

fn glob(pattern: &[u8], name: &[u8]) -> bool {
    match (pattern, name) {
        ([], []) => true,
        ([b'*', rest @ ..], _) => (0..=name.len()).any(|skip| glob(rest, &name[skip..])),
        ([first, rest @ ..], [letter, more @ ..]) => {
            [b'?', *letter].contains(first) && glob(rest, more)
        }
        _ => false,
    }
}

/// `unknown` is the answer to every requirement that asks for something unknown.
fn selects(selector: &Value, thing: &Thing, unknown: bool) -> bool {
    let by_name = |name: &str| {
        list(&selector["names"]).iter().any(|p| glob(text(p).as_bytes(), name.as_bytes()))
    };
    let meets = |key: &str, operator: &str, values: &Value| {
        let value = match &thing.labels {
            _ if thing.is_namespace && key == "kubernetes.io/metadata.name" => &thing.name,
            Value::Null => return unknown,
            labels => &labels[key],
        };
        match operator {
            "In" => list(values).contains(value),
            "NotIn" => !list(values).contains(value),
            "Exists" => !value.is_null(),
            _ => value.is_null(),
        }
    };
    let mut labels = selector["matchLabels"].as_object().into_iter().flatten();
    (selector["names"].is_null() || thing.name.as_str().map_or(unknown, by_name))
        && labels.all(|(key, value)| meets(key, "In", &json!([value])))
        && list(&selector["matchExpressions"])
            .iter()
            .all(|e| meets(text(&e["key"]), text(&e["operator"]), &e["values"]))
}

fn object(manifest: &Value) -> Thing {
    let labels = manifest["metadata"].get("labels").cloned().unwrap_or(json!({}));
    Thing { name: manifest["metadata"]["name"].clone(), labels, is_namespace: false }
}

/// What a Service's or a Namespace's own label and annotation set, in the form of a policy.
fn markers(manifest: &Value) -> Value {
    let mut set = json!({});
    if let Some(label) = manifest["metadata"]["labels"]["exportgate.io/export"].as_str() {
        set["export"] = json!(match label.to_lowercase().as_str() {
            "auto" => "Auto",
            "manual" => "Manual",
            _ => "Never",
        });
    }
    let annotation = text(&manifest["metadata"]["annotations"]["networking.istio.io/exportTo"]);
    let entries: Vec<_> =
        annotation.split(',').map(str::trim).filter(|e| *e == e.to_lowercase()).collect();
    if !annotation.is_empty() {
        let alone = ["*", "~"].into_iter().find(|mark| entries.contains(mark));
        set["exportTo"] = alone.map_or(json!(entries), |mark| json!([mark]));
    }
    set
}

impl<'a> Cluster<'a> {
    pub(crate) fn of(mesh: &'a Mesh, name: &'a str) -> Self {
        let at = |scope| mesh.0.iter().filter(move |placed| placed.cluster == scope);
        let objects =
            at(None).chain(at(Some(name))).map(|it| (identity(&it.manifest), &it.manifest));
        let objects: Vec<_> = objects.collect::<BTreeMap<_, _>>().into_values().collect();
        let only = |kind: &str| {
            objects.iter().copied().find(|o| o["kind"] == kind).unwrap_or(&Value::Null)
        };
        let mesh_config =
            serde_json::from_str(text(&only("ConfigMap")["data"]["mesh"])).unwrap_or_default();
        Self { name, spec: &only("ExportMesh")["spec"], mesh_config, objects }
    }

    pub(crate) fn all(&self, kind: &'a str) -> impl Iterator<Item = &'a Value> {
        self.objects.iter().copied().filter(move |object| object["kind"] == kind)
    }

    fn find(&self, kind: &'a str, namespace: &Value, name: &str) -> Option<&'a Value> {
        self.all(kind)
            .find(|o| o["metadata"]["namespace"] == *namespace && o["metadata"]["name"] == name)
    }

    fn profile(&self) -> &str {
        self.spec["profile"].as_str().unwrap_or(match &self.mesh_config {
            Value::Null => "MCS",
            config if config["serviceScopeConfigs"].is_null() => "Istio",
            _ => "IstioAmbient",
        })
    }

    fn namespace(&self, name: &str) -> Thing {
        let labels = self.find("Namespace", &Value::Null, name).map(|found| object(found).labels);
        Thing { name: json!(name), labels: json!(labels), is_namespace: true }
    }

    fn cluster(&self, name: Option<&str>) -> Thing {
        let declared = list(&self.spec["clusters"]).iter().find(|it| it["name"] == json!(name));
        Thing {
            name: json!(name),
            labels: json!(declared.map(|it| &it["labels"])),
            is_namespace: false,
        }
    }

    fn in_scope(&self, scope: &Value, service: &Value, unknown: bool) -> bool {
        selects(&scope["serviceSelector"], &object(service), unknown)
            && selects(&scope["namespaceSelector"], &self.namespace(home(service)), unknown)
            && selects(&scope["clusterSelector"], &self.cluster(Some(self.name)), unknown)
    }

    fn policies(&self, namespace: &str, service: &Value) -> Vec<Value> {
        let mut policies: Vec<_> = self.all("ServiceExportPolicy").collect();
        policies.retain(|policy| {
            home(policy) == namespace && self.in_scope(&policy["spec"], service, false)
        });
        policies.sort_by_key(|policy| {
            let lacks = ["serviceSelector", "namespaceSelector", "clusterSelector"]
                .map(|key| policy["spec"][key].is_null());
            (
                lacks,
                policy["spec"]["priority"].as_u64().unwrap_or(500),
                text(&policy["metadata"]["name"]),
            )
        });
        policies.into_iter().map(|policy| policy["spec"].clone()).collect()
    }

    fn is_cluster_local(&self, service: &Value) -> bool {
        let host =
            format!("{}.{}.svc.cluster.local", text(&service["metadata"]["name"]), home(service));
        let written = list(&self.mesh_config["serviceSettings"]).iter();
        let mut entries: Vec<_> = written
            .map(|it| (text(&it["hosts"][0]), it["settings"]["clusterLocal"] == true))
            .collect();
        for built_in in ["*.kube-system.svc.cluster.local", "istiod.istio-system.svc.cluster.local"]
        {
            if !entries
                .iter()
                .any(|(host, local)| !local && glob(built_in.as_bytes(), host.as_bytes()))
            {
                entries.push((built_in, true));
            }
        }
        entries.retain(|(pattern, _)| glob(pattern.as_bytes(), host.as_bytes()));
        entries
            .iter()
            .max_by_key(|(pattern, _)| (*pattern == host, pattern.len()))
            .is_some_and(|it| it.1)
    }

    /// The first row of the table of inheritance that has one of `keys`.
    fn inherited(&self, service: &Value, keys: &[&str]) -> Value {
        let (namespace, name) = (home(service), text(&service["metadata"]["name"]));
        let own = if namespace == ROOT { vec![] } else { self.policies(namespace, service) };
        let (wide, narrow): (Vec<_>, _) =
            own.into_iter().partition(|it| it["serviceSelector"].is_null());
        let mut rows = vec![markers(service)];
        let (labels, annotations) =
            (&service["metadata"]["labels"], &service["metadata"]["annotations"]);
        let own_markers = match self.profile() {
            "IstioAmbient" => vec![&labels["istio.io/global"]],
            "Cilium" => vec![
                &annotations["service.cilium.io/global"],
                &annotations["service.cilium.io/shared"],
            ],
            "Linkerd" => vec![&labels["mirror.linkerd.io/exported"]],
            _ => vec![],
        };
        if own_markers.iter().any(|marker| *marker == "false") {
            rows.push(json!({"export": "Never"}));
        }
        rows.extend(narrow);
        rows.extend(self.find("Namespace", &Value::Null, namespace).map(markers));
        rows.extend(wide);
        if namespace != "kube-system" && (namespace, name) != (ROOT, "istiod") {
            rows.extend(self.policies(ROOT, service));
        }
        let local = self.is_cluster_local(service).then_some("Never");
        rows.push(json!({"export": local, "exportTo": self.mesh_config["defaultServiceExportTo"]}));
        let export = if self.profile() == "Istio" { "Auto" } else { "Manual" };
        rows.push(json!({"export": export, "exportTo": ["*"], "consumers": [{}]}));
        rows.into_iter().find(|row| keys.iter().any(|key| !row[key].is_null())).unwrap()
    }

    /// The `limits` that have one of `keys`, of the enforcing guardrails that cover the Service.
    pub(crate) fn limits(&self, service: &Value, keys: &[&str]) -> Vec<Value> {
        let specs = self.all("ExportGuardrail").map(|guardrail| &guardrail["spec"]);
        let covering = specs
            .filter(|spec| spec["enforcement"] != "Warn" && self.in_scope(spec, service, true));
        let all = covering.flat_map(|spec| self.possible_limits(spec, service));
        all.filter(|limits| keys.iter().any(|key| !limits[key].is_null())).collect()
    }

    /// The limits under each exception that may be the first to match, or else under none.
    fn possible_limits(&self, spec: &Value, service: &Value) -> Vec<Value> {
        let mut possible = Vec::new();
        for exception in
            list(&spec["except"]).iter().filter(|it| it["until"].as_str().is_none_or(|it| it > NOW))
        {
            if let Some(own) =
                exception["limits"].as_object().filter(|_| self.in_scope(exception, service, true))
            {
                let mut limits = spec["limits"].as_object().unwrap().clone();
                if own.keys().any(|key| key.starts_with("exportTo")) {
                    limits.retain(|key, _| !key.starts_with("exportTo"));
                }
                limits.extend(own.clone());
                possible.push(limits.into());
            }
            if self.in_scope(exception, service, false) {
                return possible;
            }
        }
        possible.push(spec["limits"].clone());
        possible
    }

    /// Whether a route leads from an entry point that a guardrail does not list. None without its Service.
    pub(crate) fn forbids_route(&self, route: &Value) -> Option<bool> {
        let service = self.find(
            "Service",
            &route["metadata"]["namespace"],
            text(&route["metadata"]["name"]),
        )?;
        let gateway = format!("{}/{}", home(route), text(&route["spec"]["parentRefs"][0]["name"]));
        let lists = |entry: &Value| match text(&route["kind"]) {
            "Ingress" => entry["ingressClass"] == route["spec"]["ingressClassName"],
            _ => glob(text(&entry["gateway"]).as_bytes(), gateway.as_bytes()),
        };
        Some(
            self.limits(service, &["routes"])
                .iter()
                .any(|it| !list(&it["routes"]).iter().any(lists)),
        )
    }

    fn values(&self, service: &Value, keys: &[&str]) -> Vec<Value> {
        [vec![self.inherited(service, keys)], self.limits(service, keys)].concat()
    }

    pub(crate) fn accepts(&self, value: &Value, service: &Value, namespace: &str) -> bool {
        list(&value["exportTo"])
            .iter()
            .any(|entry| glob(text(entry).as_bytes(), namespace.as_bytes()))
            || has(&value["exportTo"], ".") && namespace == home(service)
            || list(&value["exportToSelectors"])
                .iter()
                .any(|it| selects(it, &self.namespace(namespace), false))
    }

    fn export_to(&self, service: &Value) -> Value {
        let values = self.values(service, &["exportTo", "exportToSelectors"]);
        if values.iter().all(|value| has(&value["exportTo"], "*")) {
            return json!(["*"]);
        }
        let held = self
            .objects
            .iter()
            .filter(|object| !is_managed(object) && !is_route(object))
            .map(|object| home(object));
        let declared = self.all("Namespace").map(|object| text(&object["metadata"]["name"]));
        let spelled = values.iter().flat_map(|value| list(&value["exportTo"])).map(text);
        let mut names: BTreeSet<_> = held.chain(declared).chain(spelled).collect();
        names.retain(|name| !name.is_empty() && !name.contains(['*', '.', '~']));
        names.retain(|name| values.iter().all(|value| self.accepts(value, service, name)));
        if names.is_empty() { json!(["~"]) } else { json!(names) }
    }

    fn is_requested(&self, service: &Value) -> bool {
        let metadata = &service["metadata"];
        let annotation = |key: &str| &metadata["annotations"][key];
        if self.profile() == "Cilium" {
            return annotation("service.cilium.io/global") == "true"
                && annotation("service.cilium.io/shared") != "false";
        } else if self.profile() == "Linkerd" {
            return metadata["labels"]["mirror.linkerd.io/exported"] == "true";
        } else if self.profile() != "IstioAmbient" {
            let export =
                self.find("ServiceExport", &metadata["namespace"], text(&metadata["name"]));
            return export.is_some_and(|export| !is_managed(export));
        }
        let scopes = &self.mesh_config["serviceScopeConfigs"];
        self.mesh_config.is_null() && metadata["labels"]["istio.io/global"] == "true"
            || list(scopes).iter().any(|it| {
                it["scope"] == "GLOBAL"
                    && selects(&it["namespaceSelector"], &self.namespace(home(service)), false)
                    && selects(&it["servicesSelector"], &object(service), false)
            })
    }

    pub(crate) fn decide(&self, service: &Value) -> Value {
        let modes = self.values(service, &["export"]);
        let mode =
            MODES.into_iter().find(|mode| modes.iter().any(|it| it["export"] == *mode)).unwrap();
        let discovery = list(&self.mesh_config["discoverySelectors"]);
        let discovered =
            discovery.iter().any(|it| selects(it, &self.namespace(home(service)), false));
        let reason = match mode {
            _ if service["spec"]["type"] == "ExternalName" => "ExternalName",
            _ if service["metadata"]["labels"]["mirror.linkerd.io/mirrored-service"] == "true"
                && !self.is_requested(service) =>
            {
                "Derived"
            }
            _ if !discovery.is_empty() && !discovered => "NotDiscovered",
            "Manual" if self.is_requested(service) => "Requested",
            "Manual" => "NotRequested",
            mode => mode,
        };
        let exported = ["Auto", "Requested"].contains(&reason);
        json!({"export": mode, "exported": exported, "reason": reason, "exportTo": self.export_to(service)})
    }

    /// The reason for a call, which is in its JSON form.
    pub(crate) fn reach(&self, call: &Value) -> &'static str {
        let to: Vec<_> = text(&call["to"]).split(['/', '@']).collect();
        let Some(service) = self.find("Service", &json!(to[0]), to[1]) else { return "NoService" };
        let from = text(&call["from"]);
        let (namespace, cluster) = (from.split(['/', '@']).next().unwrap(), from.split('@').nth(1));
        let address =
            call["fromAddress"].as_str().map(|it| it.parse::<IpAddr>().unwrap().to_canonical());
        let pod =
            Thing { name: Value::Null, labels: call["fromLabels"].clone(), is_namespace: false };

        let is_address = |entry: &Value| match (text(&entry["value"]), address) {
            ("office", Some(IpAddr::V6(_))) => !self.spec["namedAddresses"]["office"].is_null(),
            ("10.0.0.0/8", Some(IpAddr::V4(address))) => address.octets()[0] == 10,
            _ => false,
        };
        let is_port = |entry: &Value| call["port"] == if entry == "9000-9100" { 9090 } else { 80 };
        let any = |entries: &Value, fits: &dyn Fn(&Value) -> bool| {
            entries.is_null() || list(entries).iter().any(fits)
        };
        let matches = |it: &Value| {
            selects(&it["clusterSelector"], &self.cluster(cluster), false)
                && selects(&it["namespaceSelector"], &self.namespace(namespace), false)
                && selects(&it["podSelector"], &pod, false)
                && any(&it["serviceAccounts"], &|_| from.contains("/front"))
                && any(&it["sourceAddresses"], &is_address)
                && any(&it["ipFamilies"], &|_| address.is_some_and(|address| address.is_ipv6()))
                && any(&it["ports"], &is_port)
        };
        let admits = |value: &Value| list(&value["consumers"]).iter().any(matches);
        let audiences = self.values(service, &["exportTo", "exportToSelectors"]);

        if call["port"] == 81 {
            "NoPort"
        } else if cluster != Some(self.name) && self.decide(service)["exported"] == false {
            "NotExported"
        } else if !audiences.iter().all(|value| self.accepts(value, service, namespace)) {
            "NotVisible"
        } else if !admits(&self.inherited(service, &["consumers"])) {
            "NoConsumerMatch"
        } else if !self.limits(service, &["consumers"]).iter().all(admits) {
            "Guardrail"
        } else {
            "Allowed"
        }
    }
}

pub(crate) fn home(object: &Value) -> &str {
    text(&object["metadata"]["namespace"])
}

fn is_managed(object: &Value) -> bool {
    object["metadata"]["labels"]["app.kubernetes.io/managed-by"] == "exportgate"
}

pub(crate) fn is_route(object: &Value) -> bool {
    object["kind"] == "Ingress" || object["kind"] == "HTTPRoute"
}
