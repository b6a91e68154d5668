# The team would share everything with the shop. The guardrail `pci` lets only the gateway be shared.
apiVersion: exportgate.io/v1alpha1
kind: ServiceExportPolicy
metadata:
  name: default
  namespace: payments
spec:
  export: Auto
  exportTo: [".", audit, shop]
---
apiVersion: v1
kind: Service
metadata:
  name: gateway
  namespace: payments
spec:
  selector: {app: gateway}
  ports:
  - {name: https, port: 443, targetPort: 8443}
---
apiVersion: v1
kind: Service
metadata:
  name: ledger
  namespace: payments
spec:
  selector: {app: ledger}
  ports:
  - {name: grpc, port: 9000, targetPort: 9000}
