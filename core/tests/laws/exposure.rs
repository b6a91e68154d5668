//! `check` and `report` agree with the reference on routes, and with each other on what is forbidden.

use std::collections::BTreeSet;

use exportgate_core::report::{Selection, Via};
use exportgate_core::{Code, Severity};
use proptest::prelude::*;

use crate::mesh::{config, mesh};
use crate::naive::{self, home};

proptest! {
    #![proptest_config(config(256))]

    #[test]
    fn routes_agree_with_the_naive_evaluator(mesh in mesh()) {
        let (cluster, fleet) = (naive::Cluster::of(&mesh, "east"), mesh.fleet());
        let (findings, report) = (fleet.check(), fleet.report(&Selection::default())?);
        for route in cluster.all("Ingress").chain(cluster.all("HTTPRoute")) {
            let Some(is_forbidden) = cluster.forbids_route(route) else { continue };
            let is_it = |[cluster, kind, namespace, name]: [Option<&str>; 4]| {
                [cluster, kind, namespace, name] == [Some("east"), route["kind"].as_str(), Some(home(route)), route["metadata"]["name"].as_str()]
            };
            let is_found = findings.iter().any(|it| {
                (it.code, it.severity) == (Code::RouteForbidden, Severity::Error)
                    && is_it([&it.cluster, &it.kind, &it.namespace, &it.name].map(|it| it.as_deref()))
            });
            let rows = report.exposures.iter().filter(|it| is_it([Some(&it.cluster), it.decided_by.kind.as_deref(), Some(&it.namespace), Some(&it.name)]));
            prop_assert_eq!(is_found, is_forbidden, "{}", route);
            prop_assert_eq!(rows.map(|it| it.intended).collect::<Vec<_>>(), [!is_forbidden], "{}", route);
        }
    }

    #[test]
    fn a_report_has_all_that_is_decided_and_all_that_is_forbidden(mesh in mesh()) {
        let fleet = mesh.fleet();
        let rows = fleet.report(&Selection::default())?.exposures;
        let find = |via, cluster: &str, namespace: &str, name: &str| -> Vec<_> {
            rows.iter().filter(|it| (it.via, &*it.cluster, &*it.namespace, &*it.name) == (via, cluster, namespace, name)).collect()
        };
        let findings = fleet.check();
        for it in fleet.decide(&exportgate_core::Selection::default())?.services {
            let exports = find(Via::Export, &it.cluster, &it.namespace, &it.name);
            prop_assert!(!it.exported || exports.iter().map(|it| it.intended).eq([true]), "{:?}", it);
            let seen = find(Via::Visibility, &it.cluster, &it.namespace, &it.name);
            let intended: BTreeSet<_> = seen.iter().filter(|it| it.intended).flat_map(|it| &it.to).collect();
            let decided: BTreeSet<_> = it.export_to.iter().filter(|name| **name != it.namespace && &***name != "~").collect();
            prop_assert!(intended == decided || it.export_to.join("") == "*" && intended.is_superset(&decided), "{:?} {:?}", it, seen);

            let is_forbidden = findings.iter().any(|finding| {
                (finding.code, finding.severity) == (Code::ExportForbidden, Severity::Error)
                    && [&finding.cluster, &finding.namespace, &finding.name] == [&it.cluster, &it.namespace, &it.name].map(|it| Some(it.clone())).each_ref()
            });
            if is_forbidden && it.reason != exportgate_core::ExportReason::ExternalName {
                prop_assert!(exports.iter().map(|it| it.intended).eq([false]), "{:?} {:?}", it, exports);
            }
        }
    }
}
