# Exported, these Services would merge with their namesakes in other clusters, and one cluster would
# answer for another.
apiVersion: exportgate.io/v1alpha1
kind: ExportGuardrail
metadata:
  name: system-namespaces
spec:
  namespaceSelector:
    names: [kube-*, istio-system, cert-manager, exportgate-system]
  message: A cluster's own machinery stays in that cluster.
  limits:
    export: Never
---
apiVersion: exportgate.io/v1alpha1
kind: ExportGuardrail
metadata:
  name: kubernetes-api
spec:
  namespaceSelector: {names: [default]}
  serviceSelector: {names: [kubernetes]}
  message: The API server's Service stays in its cluster.
  limits:
    export: Never
