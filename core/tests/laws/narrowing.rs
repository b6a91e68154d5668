//! Whatever is suspended, nothing is widened, and a new guardrail takes away all that it would otherwise.

use std::collections::BTreeSet;

use exportgate_core::kinds::KindInfo;
use exportgate_core::{Action, Change, LiveCluster, LiveObject, Outcome, Source};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::admission::{east, fleet};
use crate::mesh::{config, guardrail, identity, mesh, options};

const EXPORT_TO: &str = "networking.istio.io/exportTo";

fn ours(kind: &str, namespace: &str, name: &str, spec: &Value) -> Value {
    let metadata = json!({"namespace": namespace, "name": name});
    json!({"apiVersion": "exportgate.io/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec})
}

/// Each of them has a Namespace, as in a live cluster, and the plan is applied.
fn at_rest(mut objects: Vec<Value>) -> Vec<Value> {
    let homes: BTreeSet<_> =
        objects.iter().filter_map(|it| it["metadata"]["namespace"].as_str()).collect();
    let namespace =
        |name| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
    let missing = homes
        .into_iter()
        .map(namespace)
        .filter(|it| objects.iter().all(|other| identity(other) != identity(it)));
    objects.extend(missing.collect::<Vec<_>>());
    let source = Source::new("east", &json!(objects).to_string()).in_cluster("east");
    fleet(&objects).render(Some("east"), [&source]).unwrap().manifests
}

fn live(objects: &[Value]) -> LiveCluster {
    let mut cluster = LiveCluster::new("east", options()).unwrap();
    for read in objects.iter().filter_map(|it| LiveObject::read(&it.to_string()).unwrap()) {
        cluster.insert(read);
    }
    cluster
}

fn changes(cluster: &LiveCluster) -> Vec<Change> {
    let planner = cluster.planner();
    planner
        .survey()
        .pending
        .iter()
        .flat_map(|it| planner.changes(&it.namespace, &it.name))
        .collect()
}

fn is_for(change: &Change, kind: &str, object: &Value) -> bool {
    let metadata = &object["metadata"];
    object["kind"] == kind
        && metadata["namespace"] == *change.namespace
        && metadata["name"] == *change.name
}

/// Makes a change that must not add anything.
fn narrow(objects: &mut Vec<Value>, change: &Change) {
    let Action::PatchService(patch) = &change.action else {
        assert!(matches!(change.action, Action::DeleteExport { .. }), "{change}");
        return objects.retain(|it| !is_for(change, "ServiceExport", it));
    };
    let service = objects.iter_mut().find(|it| is_for(change, "Service", it)).unwrap();
    let before = service["metadata"].clone();
    for (field, values) in [("labels", &patch.labels), ("annotations", &patch.annotations)] {
        for (key, value) in values {
            service["metadata"][field][key] = json!(value);
            service["metadata"][field].as_object_mut().unwrap().retain(|_, it| !it.is_null());
        }
    }
    let label = &service["metadata"]["labels"]["istio.io/global"];
    assert!(label.is_null() || *label == before["labels"]["istio.io/global"], "{change}");
    if let Some(old) =
        before["annotations"][EXPORT_TO].as_str().filter(|it| !["*", ""].contains(it))
    {
        let new = service["metadata"]["annotations"][EXPORT_TO].as_str().unwrap();
        let is_old = |name: &str| {
            old.split(',').any(|it| it == name || it == "." && *name == *change.namespace)
        };
        assert!(new == old || new == "~" || new.split(',').all(is_old), "{change} after {old}");
    }
}

proptest! {
    #![proptest_config(config(96))]

    #[test]
    fn a_suspension_holds_up_nothing_that_a_guardrail_calls_for(mesh in mesh(), limits in guardrail(), fault in 0..3) {
        let mut objects = at_rest(east(&mesh));
        prop_assume!(live(&objects).planner().survey().held.is_empty());
        objects.push(ours("ExportGuardrail", "", "new", &limits));
        let suspended = |objects: &[Value]| {
            let broken = match fault {
                0 => vec![ours("ExportGuardrail", "", "broken", &json!({}))],
                1 => ["shop", "pay", "pr-1", "istio-system"].map(|it| ours("ServiceExportPolicy", it, "broken", &json!({"export": 1}))).into(),
                _ => Vec::new(),
            };
            let mut cluster = live(&[objects, &broken].concat());
            cluster.set_behind(KindInfo::all().filter(|it| fault == 2 && it.name == "ServiceExportPolicy").collect());
            cluster
        };

        for change in changes(&suspended(&objects)) {
            prop_assert!(!change.widens);
            narrow(&mut objects, &change);
        }
        prop_assert_eq!(changes(&suspended(&objects)), []);
        for left in changes(&live(&objects)) {
            // The plan may still drop an annotation that says what the default says.
            let writes_annotation = matches!(&left.action, Action::PatchService(patch) if patch.annotations.get(EXPORT_TO).is_some_and(Option::is_some));
            let narrows = left.outcome == Outcome::Withdrawn || writes_annotation && !left.widens;
            prop_assert!(!narrows, "{}", left);
        }
    }
}
