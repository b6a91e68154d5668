apiVersion: exportgate.io/v1alpha1
kind: ExportTest
metadata:
  name: data-residency
spec:
  files: [../data-residency.yaml]
  reach:
  - {from: web@paris, to: accounts/profiles@frankfurt, allowed: true}
  - {from: web@virginia, to: accounts/profiles@frankfurt, reason: Guardrail}
  - {from: web, to: accounts/profiles@frankfurt, reason: Guardrail}
  - {from: web@paris, to: accounts/profiles@virginia, allowed: true}
  errors: []
---
apiVersion: exportgate.io/v1alpha1
kind: ExportMesh
metadata:
  name: default
spec:
  clusters:
  - {name: frankfurt, labels: {region: eu}}
  - {name: paris, labels: {region: eu}}
  - {name: virginia, labels: {region: us}}
---
apiVersion: v1
kind: Namespace
metadata:
  name: accounts
  labels:
    data: personal
    exportgate.io/export: auto
---
apiVersion: v1
kind: Service
metadata:
  name: profiles
  namespace: accounts
spec:
  selector: {app: profiles}
  ports:
  - {name: grpc, port: 9000, targetPort: 9000}
