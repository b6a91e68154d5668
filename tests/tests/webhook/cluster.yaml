apiVersion: exportgate.io/v1alpha1
kind: ExportMesh
metadata: {name: default}
spec:
  admins: {groups: ["system:masters"]}
  clusters: [{name: east}, {name: west}]
---
apiVersion: exportgate.io/v1alpha1
kind: ExportGuardrail
metadata: {name: pci}
spec:
  namespaceSelector: {matchLabels: {pci: "true"}}
  kinds: [Service, VirtualService]
  message: Card data stays in its cluster.
  limits: {export: Never, exportTo: [".", audit]}
---
apiVersion: exportgate.io/v1alpha1
kind: ExportGuardrail
metadata: {name: databases}
spec:
  serviceSelector: {matchLabels: {tier: db}}
  limits: {export: Never, exportTo: ["."]}
---
apiVersion: v1
kind: Namespace
metadata: {name: pci, labels: {pci: "true"}}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: developers}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: developers}]
