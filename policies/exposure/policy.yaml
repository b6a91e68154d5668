apiVersion: exportgate.io/v1alpha1
kind: ExportMesh
metadata: {name: default}
spec:
  clusters:
  - {name: east, loadBalancerProvider: GCP}
  - {name: west, loadBalancerProvider: GCP}
---
apiVersion: exportgate.io/v1alpha1
kind: ExportGuardrail
metadata: {name: pci}
spec:
  namespaceSelector: {names: [payments]}
  limits:
    export: Never
    exportTo: ["."]
    publishing: [ClusterIP]
    routes: [{ingressClass: internal}]
  except:
  - serviceSelector: {names: [ledger]}
    limits: {exportTo: [".", audit]}
    until: "2099-01-31T00:00:00Z"
    approvedBy: security
    reason: SEC-1234
