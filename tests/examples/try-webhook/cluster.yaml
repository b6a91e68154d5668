apiVersion: exportgate.io/v1alpha1
kind: ExportMesh
metadata: {name: default}
spec:
  profile: MCS
  admins: {users: [admin]}
---
apiVersion: exportgate.io/v1alpha1
kind: ExportGuardrail
metadata: {name: card-data}
spec:
  namespaceSelector: {matchLabels: {pci: "true"}}
  message: Card data stays in its cluster.
  limits: {export: Never, exportTo: [".", shop]}
---
apiVersion: v1
kind: Namespace
metadata: {name: payments, labels: {pci: "true"}}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
# RBAC lets `dev` do anything, so that whatever is refused is refused by the webhook.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: dev}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: dev}]
