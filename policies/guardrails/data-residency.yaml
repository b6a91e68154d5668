# Give each cluster a `region` in the ExportMesh, and label the Namespaces `data: personal`.
# A ServiceExport has no audience, so it takes the Envoy filter to enforce this limit.
apiVersion: exportgate.io/v1alpha1
kind: ExportGuardrail
metadata:
  name: eu-data-residency
spec:
  clusterSelector:
    matchLabels: {region: eu}
  namespaceSelector:
    matchLabels: {data: personal}
  message: Personal data held in the EU is served only within the EU.
  limits:
    consumers:
    - clusterSelector:
        matchLabels: {region: eu}
