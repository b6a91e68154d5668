apiVersion: exportgate.io/v1alpha1
kind: ExportTest
metadata: {name: whole-path}
spec:
  reach:
  - {fromWorkload: web/front, to: pay/ledger, allowed: false, reason: NotImported, enforced: false}
  - {fromWorkload: web/front, to: pay/ledger, asIs: true, allowed: true, certain: true}
  - {fromWorkload: web/batch, to: pay/ledger, allowed: false, reason: AuthorizationPolicy, enforced: true}
  - {from: shop, to: pay/ledger, allowed: true, certain: false}
---
apiVersion: v1
kind: Service
metadata: {name: ledger, namespace: pay}
spec:
  selector: {app: ledger}
  ports: [{name: http, port: 80}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: front, namespace: web}
spec:
  template:
    metadata: {labels: {app: front}}
    spec: {containers: [{name: front}]}
---
apiVersion: batch/v1
kind: Job
metadata: {name: batch, namespace: web}
spec:
  template:
    spec: {serviceAccountName: batch, containers: [{name: batch}]}
---
apiVersion: networking.istio.io/v1
kind: Sidecar
metadata: {name: front, namespace: web}
spec:
  workloadSelector: {labels: {app: front}}
  egress: [{hosts: [./*]}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: keep-out, namespace: pay}
spec:
  action: DENY
  rules:
  - from: [{source: {principals: [cluster.local/ns/web/sa/batch]}}]
  - from: [{source: {namespaces: [shop]}}]
    to: [{operation: {methods: [DELETE]}}]
