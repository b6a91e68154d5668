apiVersion: exportgate.io/v1alpha1
kind: ServiceExportPolicy
metadata:
  name: default
  namespace: accounts
spec:
  exportTo: ["."]
  exportToSelectors:
  - matchLabels: {team: storefront}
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
---
apiVersion: multicluster.x-k8s.io/v1alpha1
kind: ServiceExport
metadata:
  name: profiles
  namespace: accounts
