apiVersion: exportgate.io/v1alpha1
kind: ExportGuardrail
metadata:
  name: pci
spec:
  namespaceSelector:
    matchLabels: {pci: "true"}
  except:
  - serviceSelector: {names: [gateway]}
  message: Card data stays in its cluster.
  limits:
    export: Never
    exportTo: [".", audit]
---
apiVersion: exportgate.io/v1alpha1
kind: ExportGuardrail
metadata:
  name: eu-residency
spec:
  clusterSelector:
    matchLabels: {region: eu}
  namespaceSelector:
    matchLabels: {data: personal}
  message: Personal data of EU customers is served only within the EU.
  limits:
    consumers:
    - clusterSelector:
        matchLabels: {region: eu}
