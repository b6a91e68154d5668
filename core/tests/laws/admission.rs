//! Admission looks at an excerpt of a cluster. These hold it against `check` on the whole.

use std::collections::BTreeSet;

use exportgate_core::api::{Request, Session};
use exportgate_core::{
    Admit, Fleet, LiveCluster, LiveObject, Review, ReviewResponse, Severity, Source,
};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::mesh::{Mesh, config, identity, mesh, options};

/// The objects of the cluster `east`.
pub(crate) fn east(mesh: &Mesh) -> Vec<Value> {
    let of = |cluster| mesh.0.iter().filter(move |placed| placed.cluster == cluster);
    let mut seen = BTreeSet::new();
    let all = of(Some("east")).chain(of(None)).map(|placed| placed.manifest.clone());
    all.filter(|manifest| seen.insert(identity(manifest))).collect()
}

pub(crate) fn fleet(objects: &[Value]) -> Fleet {
    let source = Source::new("east", &json!(objects).to_string()).in_cluster("east");
    Fleet::read([&source], options()).unwrap()
}

/// The errors that a write to `object` answers for.
fn errors(objects: &[Value], object: &Value) -> BTreeSet<String> {
    let own = fleet(objects).check().into_iter().filter(|finding| {
        let place = json!({"namespace": finding.namespace, "name": finding.name});
        let is_on =
            |kind: &Value| identity(&json!({"kind": kind, "metadata": place})) == identity(object);
        // A ServiceExport or a route has the name of its Service.
        let is_on_companion =
            matches!(finding.kind.as_deref(), Some("ServiceExport" | "Ingress" | "HTTPRoute"))
                && is_on(&json!("Service"));
        finding.severity == Severity::Error
            && finding.cluster.as_deref() == Some("east")
            && (is_on(&json!(finding.kind)) || is_on_companion)
    });
    own.map(|finding| {
        format!("{:?} {} {:?} {:?}", finding.kind, finding.code, finding.guardrail, finding.entries)
    })
    .collect()
}

fn question(old: Option<&Value>, new: &Value) -> Admit {
    let operation = if old.is_some() { "UPDATE" } else { "CREATE" };
    let request = json!({"uid": "1", "operation": operation, "object": new, "oldObject": old});
    let review =
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
    Admit::new(Review::read(review.to_string().as_bytes()).unwrap())
}

fn of_files(fleet: &Fleet, mut admit: Admit) -> ReviewResponse {
    admit.cluster = Some("east".into());
    fleet.admit(&admit).unwrap()
}

proptest! {
    #![proptest_config(config(48))]

    #[test]
    fn a_creation_is_refused_exactly_when_check_finds_more(mesh in mesh()) {
        let after = east(&mesh);
        for (index, new) in after.iter().enumerate() {
            let mut before = after.clone();
            before.remove(index);
            let (had, has) = (errors(&before, new), errors(&after, new));
            let response = of_files(&fleet(&before), question(None, new)).response;
            prop_assert_eq!(response.allowed, has.is_subset(&had), "{} {:#?} {:?}", new, response, has);
        }
    }

    #[test]
    fn an_object_can_always_be_written_back_and_a_live_cluster_agrees(mesh in mesh(), other in mesh()) {
        let objects = east(&mesh);
        let (fleet, mut cluster) = (fleet(&objects), LiveCluster::new("east", options()).unwrap());
        // The other mesh comes and goes first, and must leave no trace.
        let read = |manifest: &Value| LiveObject::read(&manifest.to_string()).unwrap().unwrap();
        for object in east(&other).iter().chain(&objects) {
            cluster.insert(read(object));
        }
        let present = |new: &Value| objects.iter().find(|old| read(old).key() == read(new).key());
        for gone in east(&other).iter().filter(|object| present(object).is_none()) {
            cluster.remove(&read(gone).key());
        }
        let mut session = Session::default();
        session.handle(&serde_json::to_vec(&cluster.rules()).unwrap());

        for object in &objects {
            prop_assert!(of_files(&fleet, question(Some(object), object)).response.allowed, "{}", object);
        }
        for new in east(&other).iter().filter(|_| cluster.check_declared().is_ok()) {
            let mut admit = question(present(new), new);
            admit.prepare(&cluster);
            let live = session.handle(&serde_json::to_vec(&Request::Admit(admit.into())).unwrap());
            let live: Value = serde_json::from_slice(&live).unwrap();
            let expected = of_files(&fleet, question(present(new), new)).response;
            prop_assert_eq!(&live["ok"]["response"], &json!(expected));
        }
    }
}
