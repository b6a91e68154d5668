//! Applying our own output changes no decision, and leaves nothing more to apply.

use std::collections::BTreeMap;

use exportgate_core::{
    Code, Decision, ExportReason, Fleet, Profile, Rendering, Selection, ServiceSettings, Source,
};
use proptest::option::of;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use crate::mesh::{Mesh, config, identity, mesh, options};
use crate::naive;

const EXPORT_TO: &str = "networking.istio.io/exportTo";

/// The manifests of the cluster `east`.
#[derive(Clone, Debug)]
struct East(Vec<Value>);

impl East {
    fn of(mesh: &Mesh) -> Self {
        let for_all = mesh.0.iter().filter(|placed| placed.cluster.is_none());
        let own = mesh.0.iter().filter(|placed| placed.cluster == Some("east"));
        Self(for_all.chain(own).map(|placed| placed.manifest.clone()).collect()).sorted()
    }

    /// Of two copies of an object, the later stays.
    fn sorted(self) -> Self {
        let by_identity: BTreeMap<_, _> =
            self.0.into_iter().map(|it| (identity(&it), it)).collect();
        Self(by_identity.into_values().collect())
    }

    fn only(&self, is_wanted: impl Fn(&str) -> bool) -> Self {
        Self(self.0.iter().filter(|it| is_wanted(it["kind"].as_str().unwrap())).cloned().collect())
    }

    fn and(self, more: impl IntoIterator<Item = Value>) -> Self {
        Self(self.0.into_iter().chain(more).collect())
    }

    /// With these fields in its ExportMesh.
    fn with_settings(self, settings: &Value) -> Self {
        let mut spec =
            self.only(|kind| kind == "ExportMesh").0.pop().unwrap_or_default()["spec"].take();
        for (key, value) in settings.as_object().unwrap() {
            spec[key] = value.clone();
        }
        let metadata = json!({"name": "default"});
        let mesh = json!({"apiVersion": "exportgate.io/v1alpha1", "kind": "ExportMesh", "metadata": metadata, "spec": spec});
        self.and([mesh]).sorted()
    }

    fn read(&self) -> (Fleet, [Source; 1]) {
        // A Node is of no concern to decisions, and keeps the input from ever being empty.
        let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n"}});
        let given = [Source::new("east.json", &json!(self.0).to_string()).in_cluster("east")];
        let all = [&given[0], &Source::new("node.json", &node.to_string())];
        (Fleet::read(all, options()).unwrap(), given)
    }

    fn render(&self) -> Rendering {
        let (fleet, sources) = self.read();
        fleet.render(Some("east"), &sources).unwrap()
    }

    fn applied(&self) -> Self {
        Self(self.render().manifests)
    }

    fn decide(&self) -> (Profile, Vec<Decision>) {
        let mut selection = Selection::default();
        selection.cluster = Some("east".into());
        let decisions = self.read().0.decide(&selection).unwrap();
        (decisions.clusters[0].profile, decisions.services)
    }

    fn exported(&self) -> Vec<String> {
        let exported = self.decide().1.into_iter().filter(|it| it.exported);
        exported.map(|it| format!("{}/{}", it.namespace, it.name)).collect()
    }

    /// The ConfigMap with the `serviceSettings` that are rendered.
    fn mesh_config(&self) -> Value {
        let (fleet, sources) = self.read();
        config_map(&fleet, "east", &sources)
    }

    /// What a mesh sees that knows nothing of exportgate: no rules, no markers, no record.
    fn as_the_mesh_sees_it(&self, profile: Profile) -> Self {
        let mut plain = self.only(|kind| !kind.contains("Policy") && !kind.starts_with("Export"));
        for manifest in &mut plain.0 {
            let is_namespace = manifest["kind"] == "Namespace";
            remove(manifest, "labels", "exportgate.io/export");
            remove(manifest, "labels", "app.kubernetes.io/managed-by");
            remove(manifest, "annotations", "exportgate.io/managed");
            if is_namespace {
                remove(manifest, "annotations", EXPORT_TO);
            }
        }
        plain.with_settings(&json!({"profile": profile}))
    }
}

fn is_import(manifest: &Value) -> bool {
    !manifest["metadata"]["labels"]["mirror.linkerd.io/mirrored-service"].is_null()
}

fn config_map(fleet: &Fleet, cluster: &str, sources: &[Source]) -> Value {
    let Ok(ServiceSettings::Managed { mesh_config, .. }) =
        fleet.service_settings(Some(cluster), sources)
    else {
        panic!("no `serviceSettings` were rendered");
    };
    let metadata = json!({"namespace": "istio-system", "name": "istio"});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"mesh": mesh_config.to_string()}})
}

fn remove(manifest: &mut Value, field: &str, key: &str) {
    let map = manifest["metadata"].get_mut(field).and_then(Value::as_object_mut);
    map.and_then(|map| map.remove(key));
}

/// `manifest` without what says nothing: empty maps, an `exportTo` that is unset, and a
/// ServiceExport's record of the label that it still has.
fn tidied(mut manifest: Value) -> Value {
    if manifest["metadata"]["labels"]["app.kubernetes.io/managed-by"] == "exportgate" {
        remove(&mut manifest, "annotations", "exportgate.io/managed");
    }
    if manifest["metadata"]["annotations"][EXPORT_TO] == "" {
        remove(&mut manifest, "annotations", EXPORT_TO);
    }
    manifest["metadata"].as_object_mut().unwrap().retain(|_, value| *value != json!({}));
    manifest
}

/// A cluster that may have a gateway, and may write another kind of ServiceExport.
fn east() -> impl Strategy<Value = East> {
    let gateway = of(select(&["gateway", "web"][..]));
    (mesh(), gateway, of(Just("net.gke.io/v1"))).prop_map(|(mesh, gateway, api_version)| {
        let mut settings = json!({"serviceExportAPIVersion": api_version});
        if gateway.is_some() {
            settings["clusters"] = json!([{"name": "east", "gateway": {"namespace": gateway}}]);
        }
        East::of(&mesh).with_settings(&settings)
    })
}

/// A mesh of this one cluster, whose `serviceSettings` follow its own decisions.
fn sidecars() -> impl Strategy<Value = East> {
    east().prop_map(|it| {
        let clusters = json!([{"name": "east"}]);
        it.with_settings(
            &json!({"profile": "Istio", "manageServiceSettings": true, "clusters": clusters}),
        )
    })
}

proptest! {
    #![proptest_config(config(256))]

    #[test]
    fn applying_the_plan_changes_no_decision_and_leaves_nothing_to_apply(east in east()) {
        let applied = east.applied();
        prop_assert_eq!(applied.decide(), east.decide());
        let again = applied.render();
        prop_assert!(again.changes.is_empty(), "{:#?}", again.changes);
        prop_assert_eq!(again.manifests, applied.0);
    }

    #[test]
    fn a_cluster_is_rendered_from_the_copies_that_decide(mesh in mesh()) {
        let rendered = mesh.fleet().render(Some("east"), &mesh.sources()).unwrap();
        prop_assert_eq!(East(rendered.manifests).sorted().0, East::of(&mesh).applied().sorted().0);
    }

    #[test]
    fn earlier_rules_leave_no_trace(east in east(), earlier in east()) {
        let is_rule = |kind: &str| !matches!(kind, "Service" | "ServiceExport");
        // An import keeps an annotation that it has, and gets no first one.
        let east = East(east.0.into_iter().filter(|it| !is_import(it)).collect());
        let objects = east.only(|kind| !is_rule(kind));
        let marked = earlier.only(is_rule).and(objects.0).applied().only(|kind| !is_rule(kind));
        let end = |east: East| -> Vec<_> { east.applied().sorted().0.into_iter().map(tidied).collect() };
        prop_assert_eq!(end(east.only(is_rule).and(marked.0)), end(east));
    }

    #[test]
    fn what_is_not_managed_stays_as_it_is(east in east()) {
        let applied = east.applied();
        for before in east.0 {
            let labels = &before["metadata"]["labels"];
            if labels["app.kubernetes.io/managed-by"] == "exportgate" {
                continue;
            }
            let mut after = applied.0.iter().find(|it| identity(it) == identity(&before)).unwrap().clone();
            let before = tidied(before);
            remove(&mut after, "annotations", "exportgate.io/managed");
            for (field, key) in [("labels", "istio.io/global"), ("labels", "mirror.linkerd.io/exported"), ("annotations", "service.cilium.io/global"), ("annotations", EXPORT_TO)] {
                if before["metadata"][field][key].is_null() {
                    remove(&mut after, field, key);
                }
            }
            prop_assert_eq!(tidied(after), before);
        }
    }

    #[test]
    fn with_the_plan_applied_the_mesh_does_what_was_decided(mesh in mesh()) {
        let east = East::of(&mesh).only(|kind| kind != "ConfigMap");
        let (profile, decisions) = east.decide();
        let rendering = east.render();
        let is_hindered = rendering.findings.iter().any(|it| matches!(it.code, Code::OutOfScope | Code::ExportNotExpressible));
        let seen = East(rendering.manifests).as_the_mesh_sees_it(profile).decide().1;
        let own = naive::Cluster::of(&mesh, "east");
        for (decided, seen) in decisions.iter().zip(&seen) {
            let is_it = |it: &&Value| it["metadata"]["namespace"] == *decided.namespace && it["metadata"]["name"] == *decided.name;
            let service = own.all("Service").find(is_it).unwrap();
            // What an owner wrote is for findings and admission to judge, and so is an import.
            if service["metadata"]["annotations"][EXPORT_TO].as_str().is_none_or(str::is_empty) && !is_import(service) {
                prop_assert_eq!(&seen.export_to, &decided.export_to);
            }
            // Istio keeps its built-in hosts local, whatever is asked of it.
            if decided.reason == ExportReason::Auto && profile != Profile::Istio && !is_hindered {
                prop_assert!(seen.exported || seen.reason == ExportReason::Never, "{:?}", seen);
            }
            if decided.reason == ExportReason::NotRequested && profile != Profile::Istio {
                prop_assert!(!seen.exported, "{:?}", seen);
            }
        }
    }

    #[test]
    fn read_as_a_plain_mesh_config_the_service_settings_give_the_same_exports(east in sidecars()) {
        let applied = east.clone().and([east.mesh_config()]).sorted();
        prop_assert_eq!(applied.as_the_mesh_sees_it(Profile::Istio).exported(), east.exported());
    }

    #[test]
    fn another_clusters_service_settings_keep_out_exactly_what_is_not_exported(east in sidecars(), west in sidecars()) {
        let both = json!({"clusters": [{"name": "east"}, {"name": "west"}]});
        let [east, west] = [east, west].map(|it| it.with_settings(&both));
        prop_assume!(!east.only(|kind| kind == "Service").0.is_empty());
        let source = |name, it: &East| Source::new(name, &json!(it.0).to_string()).in_cluster(name);
        let sources = [source("east", &east), source("west", &west)];
        let config = config_map(&Fleet::read(&sources, options()).unwrap(), "west", &sources);
        let through_west = east.clone().and([config]).sorted().as_the_mesh_sees_it(Profile::Istio);
        // These two reasons are those that come from the hosts.
        let seen = through_west.decide().1.into_iter();
        let decided = east.exported();
        for copy in seen.filter(|it| [ExportReason::Auto, ExportReason::Never].contains(&it.reason)) {
            prop_assert_eq!(copy.exported, decided.contains(&format!("{}/{}", copy.namespace, copy.name)), "{:?}", copy);
        }
    }

    #[test]
    fn applying_the_service_settings_changes_neither_exports_nor_them(east in sidecars()) {
        let applied = east.clone().and([east.mesh_config()]).sorted();
        prop_assert_eq!(applied.exported(), east.exported());
        prop_assert_eq!(applied.mesh_config(), east.mesh_config());
    }

    #[test]
    fn the_service_settings_cover_a_service_that_comes_later(east in sidecars()) {
        let known = |name: &&str| east.0.iter().any(|it| it["metadata"]["namespace"] == **name && it["kind"] == "Service");
        let later = ["shop", "pay", "kube-system"].into_iter().filter(known).map(|namespace| {
            json!({"apiVersion": "v1", "kind": "Service", "metadata": {"namespace": namespace, "name": "newcomer"}})
        });
        let grown = east.clone().and(later);
        let applied = grown.clone().and([east.mesh_config()]).sorted();
        prop_assert_eq!(applied.as_the_mesh_sees_it(Profile::Istio).exported(), grown.exported());
    }

    #[test]
    fn the_policies_on_offer_say_what_the_written_service_settings_said(mesh in mesh()) {
        let east = East::of(&mesh).as_the_mesh_sees_it(Profile::Istio);
        let (fleet, sources) = east.read();
        let Ok(ServiceSettings::Unmanaged { replacements, .. }) = fleet.service_settings(Some("east"), &sources) else {
            panic!("`serviceSettings` were rendered without being handed over");
        };
        let managed = east.clone().and(replacements).with_settings(&json!({"manageServiceSettings": true}));
        // That releasing one host of `kube-system` releases all is a quirk, which is not kept.
        let outside = |east: &East| -> Vec<_> {
            east.exported().into_iter().filter(|it| !it.starts_with("kube-system/")).collect()
        };
        prop_assert_eq!(outside(&managed), outside(&east));
        prop_assert!(managed.exported().iter().all(|it| east.exported().contains(it)));
    }
}
