apiVersion: exportgate.io/v1alpha1
kind: ExportTest
metadata:
  name: tenants
spec:
  files: [../tenants.yaml]
  services:
  - {service: blue/api, export: Never, exportTo: [blue, ingress]}
  - {service: ingress/gateway, exportTo: ["*"]}
  reach:
  - {from: ingress, to: blue/api, allowed: true}
  - {from: green, to: blue/api, reason: NotVisible}
  errors:
  - {code: export-to-forbidden, object: Service/green/api}
  - {code: export-to-forbidden, object: ServiceEntry/green/bank}
---
apiVersion: v1
kind: Namespace
metadata:
  name: blue
  labels:
    tenant: blue
---
apiVersion: v1
kind: Namespace
metadata:
  name: green
  labels:
    tenant: green
---
apiVersion: v1
kind: Namespace
metadata:
  name: ingress
  labels:
    shared-infrastructure: "true"
---
apiVersion: v1
kind: Service
metadata:
  name: api
  namespace: blue
spec:
  selector: {app: api}
  ports:
  - {name: http, port: 80, targetPort: 8080}
---
apiVersion: v1
kind: Service
metadata:
  name: api
  namespace: green
  annotations:
    networking.istio.io/exportTo: ".,blue"
spec:
  selector: {app: api}
  ports:
  - {name: http, port: 80, targetPort: 8080}
---
apiVersion: v1
kind: Service
metadata:
  name: gateway
  namespace: ingress
spec:
  selector: {app: gateway}
  ports:
  - {name: http, port: 80, targetPort: 8080}
---
# Without an `exportTo`, this would capture the host for every namespace.
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata:
  name: bank
  namespace: green
spec:
  hosts: [bank.example]
