//! Decisions agree with the reference, and are local, order-free, bounded and closed.

use std::collections::BTreeSet;

use exportgate_core::{Decision, Fleet, Mode, Options, Reach, ReachReason, Selection, Source};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use crate::mesh::{CLUSTERS, Mesh, Placed, call, config, guardrail, mesh, our_reason};
use crate::naive::{self, home};

fn decisions(fleet: &Fleet, cluster: &str) -> Vec<Decision> {
    let mut selection = Selection::default();
    selection.cluster = Some(cluster.to_owned());
    fleet.decide(&selection).unwrap().services
}

fn of<'d>(decisions: &'d [Decision], service: &Value) -> &'d Decision {
    let is_it =
        |it: &&Decision| *it.namespace == *home(service) && service["metadata"]["name"] == *it.name;
    decisions.iter().find(is_it).unwrap()
}

fn allowed(fleet: &Fleet, call: &Reach) -> bool {
    our_reason(fleet, call) == ReachReason::Allowed
}

proptest! {
    #![proptest_config(config(256))]

    #[test]
    fn decisions_agree_with_the_naive_evaluator(mesh in mesh()) {
        let fleet = mesh.fleet();
        for name in CLUSTERS {
            let (cluster, decisions) = (naive::Cluster::of(&mesh, name), decisions(&fleet, name));
            prop_assert_eq!(decisions.len(), cluster.all("Service").count());
            for service in cluster.all("Service") {
                let Decision { export, exported, reason, export_to, .. } = of(&decisions, service);
                let real = json!({"export": export, "exported": exported, "reason": reason, "exportTo": export_to});
                prop_assert_eq!(real, cluster.decide(service), "{} in {}", service, name);
            }
        }
    }

    #[test]
    fn calls_agree_with_the_naive_evaluator(mesh in mesh(), calls in vec(call(), 6)) {
        let fleet = mesh.fleet();
        for call in mesh.aim(&calls) {
            let written = json!(call);
            let name = written["to"].as_str().unwrap().split('@').nth(1).unwrap();
            let expected = naive::Cluster::of(&mesh, name).reach(&written);
            prop_assert_eq!(our_reason(&fleet, &call).to_string(), expected, "{}", written);
        }
    }

    #[test]
    fn a_decision_reads_only_its_own_cluster(mesh in mesh(), other in mesh()) {
        let kept = mesh.0.iter().filter(|placed| placed.cluster != Some("west")).cloned();
        let foreign = other.0.into_iter().map(|placed| Placed { cluster: Some("west"), ..placed });
        let changed = Mesh(kept.chain(foreign).collect());
        prop_assert_eq!(decisions(&mesh.fleet(), "east"), decisions(&changed.fleet(), "east"));
    }

    #[test]
    fn order_and_creation_times_change_no_decision(
        (mesh, mut shuffled) in mesh().prop_flat_map(|it| (Just(it.clone()), Just(it.0).prop_shuffle())),
    ) {
        for (placed, year) in shuffled.iter_mut().zip(2000..) {
            placed.manifest["metadata"]["creationTimestamp"] = json!(format!("{year}-01-01T00:00:00Z"));
        }
        let all = Selection::default();
        prop_assert_eq!(mesh.fleet().decide(&all).unwrap(), Mesh(shuffled).fleet().decide(&all).unwrap());
    }

    #[test]
    fn nothing_gives_more_than_a_guardrail_permits(mesh in mesh()) {
        let (cluster, decisions) = (naive::Cluster::of(&mesh, "east"), decisions(&mesh.fleet(), "east"));
        for service in cluster.all("Service") {
            let decision = of(&decisions, service);
            for limit in cluster.limits(service, &["export"]) {
                prop_assert!(decision.export <= serde_json::from_value::<Mode>(limit["export"].clone())?);
                prop_assert!(!decision.exported || limit["export"] != "Never");
            }
            for limit in cluster.limits(service, &["exportTo", "exportToSelectors"]) {
                let accepted = |name: &str| match name {
                    "*" => limit["exportTo"] == json!(["*"]),
                    name => name == "~" || cluster.accepts(&limit, service, name),
                };
                prop_assert!(decision.export_to.iter().all(|name| accepted(name)), "{:?}", decision);
            }
        }
    }

    #[test]
    fn adding_a_guardrail_lets_no_other_call_through(
        mesh in mesh(), mut added in guardrail(), calls in vec(call(), 6),
    ) {
        added["metadata"]["name"] = json!("added");
        let guarded = Mesh([mesh.0.clone(), vec![Placed { cluster: None, manifest: added }]].concat());
        let (before, after) = (mesh.fleet(), guarded.fleet());
        for call in mesh.aim(&calls) {
            prop_assert!(allowed(&before, &call) || !allowed(&after, &call), "{:?}", call);
        }
    }

    /// A policy that selects by unknown labels does not apply, even where it would have narrowed.
    /// Only labels are taken away, so the Namespaces set nothing themselves.
    #[test]
    fn unknown_labels_lift_no_guardrail_and_skip_no_policy_in_silence(mut mesh in mesh(), calls in vec(call(), 6)) {
        for Placed { manifest, .. } in &mut mesh.0 {
            if manifest["kind"] == "Namespace" {
                manifest["metadata"]["annotations"].take();
                manifest["metadata"]["labels"].as_object_mut().unwrap().remove("exportgate.io/export");
            }
        }
        let mut blind = mesh.clone();
        blind.0.retain(|placed| placed.manifest["kind"] != "Namespace");
        for Placed { manifest, .. } in blind.0.iter_mut().filter(|it| it.manifest["kind"] == "ExportMesh") {
            manifest["spec"]["clusters"].take();
        }
        let (knowing, blind) = (mesh.fleet(), blind.fleet());
        for call in mesh.aim(&calls).iter().filter(|it| !allowed(&knowing, it) && allowed(&blind, it)) {
            let refusal = knowing.reach(call)?.message;
            prop_assert!(!refusal.contains("guardrail"), "{}", refusal);
            let notes = blind.explain(&call.to)?.remove(0).notes;
            let is_skipped = |note: &str| note.starts_with("ServiceExportPolicy") && note.contains("unknown");
            prop_assert!(notes.iter().any(|note| is_skipped(&note.message)), "{:?}", call);
        }
    }

    #[test]
    fn knowing_less_of_a_call_never_lets_it_through(mesh in mesh(), calls in vec(call(), 6)) {
        let fleet = mesh.fleet();
        for call in mesh.aim(&calls) {
            let namespace = call.from.to_string().split(['/', '@']).next().unwrap().parse()?;
            let mut vague = Reach::new(namespace, call.to.clone());
            vague.port.clone_from(&call.port);
            prop_assert!(allowed(&fleet, &call) || !allowed(&fleet, &vague), "{:?}", call);
        }
    }

    #[test]
    fn a_broken_guardrail_stops_every_answer(mesh in mesh(), mut broken in guardrail(), call in call()) {
        broken["metadata"]["name"] = json!("broken");
        broken["spec"]["limit"] = broken["spec"]["limits"].take();
        let sources = [mesh.sources(), vec![Source::new("broken.json", &broken.to_string())]].concat();
        let fleet = Fleet::read(&sources, Options::default())?;
        prop_assert!(fleet.decide(&Selection::default()).is_err());
        prop_assert!(mesh.aim(&[call]).iter().all(|call| fleet.reach(call).is_err()));
    }
}

/// Without this, the properties above could hold of meshes in which nothing ever happens.
#[test]
fn random_meshes_reach_every_reason() {
    let mut runner = TestRunner::new(config(1));
    let mut reasons = BTreeSet::new();
    for _ in 0..100 {
        let (mesh, calls) = (mesh(), vec(call(), 6)).new_tree(&mut runner).unwrap().current();
        let fleet = mesh.fleet();
        reasons.extend(decisions(&fleet, "east").iter().map(|it| format!("export {}", it.reason)));
        reasons
            .extend(mesh.aim(&calls).iter().map(|it| format!("call {}", our_reason(&fleet, it))));
    }
    assert_eq!(reasons.len(), 7 + 7, "{reasons:?}");
}
