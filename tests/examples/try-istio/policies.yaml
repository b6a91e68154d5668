# What the platform team deploys, to both clusters.
apiVersion: exportgate.io/v1alpha1
kind: ExportMesh
metadata: {name: default}
spec:
  profile: Istio
  manageServiceSettings: true
  clusters: [{name: east}, {name: west}]
---
apiVersion: exportgate.io/v1alpha1
kind: ExportGuardrail
metadata: {name: card-data}
spec:
  namespaceSelector: {matchLabels: {pci: "true"}}
  clusterSelector: {names: [east]}
  message: East's card data stays in east.
  limits: {export: Never}
---
apiVersion: exportgate.io/v1alpha1
kind: ServiceExportPolicy
metadata: {name: default, namespace: pay}
spec:
  exportTo: [".", shop]
