//! A large input for benchmarks.

use std::io::{self, Write};

pub(crate) const SERVICES_PER_NAMESPACE: usize = 10;

/// One `List`, as `kubectl get -o yaml` prints it: the hardest shape for memory.
pub(crate) fn write_fleet(mut out: impl Write, namespaces: usize) -> io::Result<()> {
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
    out.flush()
}
