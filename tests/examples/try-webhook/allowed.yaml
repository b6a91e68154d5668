apiVersion: v1
kind: Service
metadata: {name: cart, namespace: shop}
spec: {ports: [{port: 80}]}
---
apiVersion: multicluster.x-k8s.io/v1alpha1
kind: ServiceExport
metadata: {name: cart, namespace: shop}
---
apiVersion: v1
kind: Service
metadata:
  name: ledger
  namespace: payments
  annotations: {networking.istio.io/exportTo: ".,shop"}
spec: {ports: [{port: 80}]}
