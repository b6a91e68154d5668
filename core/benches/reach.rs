//! What a `reach` on 100,000 Services costs beyond loading them.

mod fleet;

use std::error::Error;
use std::process::ExitCode;
use std::time::Instant;

use exportgate_core::{Fleet, Options, Reach, ReachReason, Source};

const MAX_REACH_COST: f64 = 1.1;

/// What takes a call through Istio's steps too.
const MESH: &str = "
--- {apiVersion: exportgate.io/v1alpha1, kind: ExportMesh, metadata: {name: default}, spec: {profile: Istio}}
--- {apiVersion: v1, kind: Namespace, metadata: {name: istio-system, labels: {topology.istio.io/network: one}}}
--- {apiVersion: networking.istio.io/v1, kind: Sidecar, metadata: {name: default, namespace: istio-system}, spec: {egress: [{hosts: ['*/*']}]}}
--- {apiVersion: security.istio.io/v1, kind: PeerAuthentication, metadata: {name: default, namespace: istio-system}, spec: {mtls: {mode: STRICT}}}
--- {apiVersion: security.istio.io/v1, kind: AuthorizationPolicy, metadata: {name: one, namespace: ns-5050}, spec: {rules: [{from: [{source: {namespaces: [ns-5001]}}]}]}}
--- {apiVersion: exportgate.io/v1alpha1, kind: ServiceExportPolicy, metadata: {name: open, namespace: ns-5050}, spec: {serviceSelector: {names: [svc-1]}, exportTo: ['ns-*']}}
";

/// Within one process, since two loads differ by more than a call costs. The first call also pays for
/// what the core compiles only when it is asked.
fn main() -> Result<ExitCode, Box<dyn Error>> {
    let mut text = Vec::new();
    fleet::write_fleet(&mut text, 100_000 / fleet::SERVICES_PER_NAMESPACE)?;
    let source = Source::new("fleet.yaml", &(String::from_utf8(text)? + MESH));
    let mut all_met = true;
    for (from, reason) in [
        ("ns-5001", ReachReason::Allowed),
        ("ns-5002", ReachReason::AuthorizationPolicy),
        ("misspelt-5001", ReachReason::NotVisible),
    ] {
        let start = Instant::now();
        let fleet = Fleet::read([&source], Options::default())?;
        let loading = start.elapsed().as_secs_f64();
        let verdict = fleet.reach(&Reach::new(from.parse()?, "ns-5050/svc-1".parse()?))?;
        let both = start.elapsed().as_secs_f64();
        if verdict.reason != reason {
            return Err(format!("{verdict:#?}").into());
        }
        let met = both / loading <= MAX_REACH_COST;
        println!(
            "reach ({reason}): {loading:.2} s to load, and {:.1} ms or {:.1} % more: {}",
            (both - loading) * 1e3,
            (both / loading - 1.0) * 1e2,
            if met { "met" } else { "MISSED" },
        );
        all_met &= met;
    }
    Ok(if all_met { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
