# A ServiceAccount's name may have 253 characters.
apiVersion: exportgate.io/v1alpha1
kind: ExportTest
metadata: {name: long-account-name}
spec:
  reach:
  - {from: web/aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa, to: pay/ledger, allowed: true}
  - {from: web/aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa, to: pay/ledger, allowed: false, reason: NoConsumerMatch}
---
apiVersion: v1
kind: Namespace
metadata:
  name: web
  labels: {istio-injection: enabled}
---
apiVersion: v1
kind: Namespace
metadata:
  name: pay
  labels: {istio-injection: enabled}
---
apiVersion: v1
kind: Service
metadata: {name: ledger, namespace: pay}
spec:
  selector: {app: ledger}
  ports:
  - {name: http, port: 80, targetPort: 8080}
---
apiVersion: exportgate.io/v1alpha1
kind: ServiceExportPolicy
metadata: {name: default, namespace: pay}
spec:
  consumers:
  - serviceAccounts: [aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa]
