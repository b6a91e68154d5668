//! How `decide` and `check` grow from 10,000 Services to 100,000, in CPU time and in memory, and
//! what a `reach` costs beyond loading them.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{ExitCode, Stdio};
use std::time::Instant;

use anyhow::{Result, ensure};
use exportgate_core::{Fleet, Options, Reach, ReachReason, Source};
use exportgate_tests::exportgate;
use wait4::Wait4;

const SERVICES_PER_NAMESPACE: usize = 10;
const MAX_GROWTH: f64 = 12.0;
const MAX_MEBIBYTES: u64 = 1024;
const MAX_REACH_COST: f64 = 1.1;
const RUNS: usize = 3;

/// What takes a call through Istio's steps too.
const MESH: &str = "
--- {apiVersion: exportgate.io/v1alpha1, kind: ExportMesh, metadata: {name: default}, spec: {profile: Istio}}
--- {apiVersion: v1, kind: Namespace, metadata: {name: istio-system, labels: {topology.istio.io/network: one}}}
--- {apiVersion: networking.istio.io/v1, kind: Sidecar, metadata: {name: default, namespace: istio-system}, spec: {egress: [{hosts: ['*/*']}]}}
--- {apiVersion: security.istio.io/v1, kind: PeerAuthentication, metadata: {name: default, namespace: istio-system}, spec: {mtls: {mode: STRICT}}}
--- {apiVersion: security.istio.io/v1, kind: AuthorizationPolicy, metadata: {name: one, namespace: ns-5050}, spec: {rules: [{from: [{source: {namespaces: [ns-5001]}}]}]}}
--- {apiVersion: exportgate.io/v1alpha1, kind: ServiceExportPolicy, metadata: {name: open, namespace: ns-5050}, spec: {serviceSelector: {names: [svc-1]}, exportTo: ['ns-*']}}
";

/// One `List`, as `kubectl get -o yaml` prints it: the hardest shape for memory.
fn write_fleet(path: &Path, namespaces: usize) -> Result<()> {
    let mut out = BufWriter::new(File::create(path)?);
    writeln!(out, "apiVersion: v1\nitems:")?;
    let mut item = |api_version: &str, kind: &str, metadata: &str, rest: &str| {
        writeln!(
            out,
            "- apiVersion: {api_version}\n  kind: {kind}\n  metadata:\n    {metadata}\n  {rest}"
        )
    };
    let ours = "exportgate.io/v1alpha1";
    for n in 0..200 {
        let spec = format!(
            "spec: {{namespaceSelector: {{matchLabels: {{unit: u{n}}}}}, export: Auto, exportTo: ['.']}}"
        );
        item(
            ours,
            "ServiceExportPolicy",
            &format!("name: unit-{n}\n    namespace: istio-system"),
            &spec,
        )?;
    }
    for n in 0..20 {
        let spec = format!(
            "spec: {{namespaceSelector: {{matchLabels: {{unit: u{n}}}}}, limits: {{export: Manual, \
             exportTo: ['.'], exportToSelectors: [{{matchLabels: {{unit: u{n}}}}}]}}}}"
        );
        item(ours, "ExportGuardrail", &format!("name: unit-{n}"), &spec)?;
    }
    for n in 0..namespaces {
        let (team, unit) = (n / 10, n % 200);
        let labels = format!("labels: {{team: t{team}, unit: u{unit}}}");
        item("v1", "Namespace", &format!("name: ns-{n}\n    {labels}"), "status: {phase: Active}")?;
        let spec = format!("spec: {{exportToSelectors: [{{matchLabels: {{team: t{team}}}}}]}}");
        item(ours, "ServiceExportPolicy", &format!("name: team\n    namespace: ns-{n}"), &spec)?;
        for s in 0..SERVICES_PER_NAMESPACE {
            let identity = format!("name: svc-{s}\n    namespace: ns-{n}");
            let metadata = format!(
                "{identity}\n    creationTimestamp: '2026-01-01T00:00:00Z'\n    \
                 labels:\n      app: svc-{s}\n      tier: backend\n    resourceVersion: '{n}{s}'"
            );
            let spec = "spec:\n    clusterIP: 10.96.0.1\n    ports:\n    - name: http\n      port: 80\n      \
                        protocol: TCP\n      targetPort: 8080\n    selector:\n      app: backend\n    \
                        sessionAffinity: None\n    type: ClusterIP\n  status:\n    loadBalancer: {}";
            item("v1", "Service", &metadata, spec)?;
            if s == 0 {
                item("multicluster.x-k8s.io/v1alpha1", "ServiceExport", &identity, "spec: {}")?;
            }
        }
    }
    writeln!(out, "kind: List")?;
    Ok(out.flush()?)
}

/// The least CPU seconds of some runs, and the most MiB.
fn measure(verb: &str, input: &Path, services: usize) -> Result<(f64, u64)> {
    let output = input.with_extension("out");
    let (mut seconds, mut bytes) = (f64::MAX, 0);
    for _ in 0..RUNS {
        let mut command = exportgate();
        command.args([verb, "-o", "json", "-f"]).arg(input);
        let used = command.stdin(Stdio::null()).stdout(File::create(&output)?).spawn()?.wait4()?;
        ensure!(used.status.success(), "`{verb}` ended with {}", used.status);
        seconds = seconds.min((used.rusage.utime + used.rusage.stime).as_secs_f64());
        bytes = bytes.max(used.rusage.maxrss);
    }
    if verb == "decide" {
        // Counted, not parsed: a child starts with its parent's peak memory on its account.
        let decided =
            serde_json::from_reader::<_, Counted>(std::io::BufReader::new(File::open(output)?))?;
        ensure!(decided.services.len() == services, "not every Service was decided");
    }
    Ok((seconds, bytes >> 20))
}

#[derive(serde::Deserialize)]
struct Counted {
    services: Vec<serde::de::IgnoredAny>,
}

/// Within one process, since two loads differ by more than a call costs. The first call also pays for
/// what the core compiles only when it is asked.
fn measure_reach(input: &Path) -> Result<bool> {
    let source = Source::new("fleet.yaml", &format!("{}{MESH}", std::fs::read_to_string(input)?));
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
        ensure!(verdict.reason == reason, "{verdict:#?}");
        let met = both / loading <= MAX_REACH_COST;
        println!(
            "reach ({reason}): {loading:.2} s to load, and {:.1} ms or {:.1} % more: {}",
            (both - loading) * 1e3,
            (both / loading - 1.0) * 1e2,
            if met { "met" } else { "MISSED" },
        );
        all_met &= met;
    }
    Ok(all_met)
}

fn main() -> Result<ExitCode> {
    let folder = tempfile::tempdir()?;
    let [small, large] =
        [1_000, 10_000].map(|count| (folder.path().join(format!("{count}.yaml")), count));
    for (path, namespaces) in [&small, &large] {
        write_fleet(path, *namespaces)?;
    }
    println!("input of 100,000 Services: {} MiB", large.0.metadata()?.len() >> 20);
    let mut all_met = true;
    for verb in ["decide", "check"] {
        let (base, base_memory) = measure(verb, &small.0, small.1 * SERVICES_PER_NAMESPACE)?;
        let (seconds, memory) = measure(verb, &large.0, large.1 * SERVICES_PER_NAMESPACE)?;
        let met = seconds / base <= MAX_GROWTH && memory <= MAX_MEBIBYTES;
        println!(
            "{verb}: 10,000 in {base:.2} s and {base_memory} MiB; 100,000 in {seconds:.2} s and \
             {memory} MiB; {:.1} times the CPU: {}",
            seconds / base,
            if met { "met" } else { "MISSED" },
        );
        all_met &= met;
    }
    all_met &= measure_reach(&large.0)?;
    Ok(if all_met { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
