apiVersion: v1
kind: Namespace
metadata: {name: audit}
---
apiVersion: v1
kind: Namespace
metadata: {name: payments}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: v1
kind: Service
metadata:
  name: storefront
  namespace: shop
  annotations:
    networking.istio.io/exportTo: "."
    exportgate.io/approved-by: web-platform
    exportgate.io/reason: The shop's front door
spec:
  type: LoadBalancer
  selector: {app: storefront}
  ports: [{name: https, port: 443}]
---
apiVersion: v1
kind: Service
metadata:
  name: cart
  namespace: shop
  annotations: {networking.istio.io/exportTo: "."}
spec:
  selector: {app: cart}
  ports: [{name: http, port: 80}]
---
apiVersion: multicluster.x-k8s.io/v1alpha1
kind: ServiceExport
metadata:
  name: cart
  namespace: shop
  annotations:
    exportgate.io/approved-by: sre
    exportgate.io/reason: Failover to west
---
apiVersion: v1
kind: Service
metadata:
  name: ledger
  namespace: payments
  annotations: {networking.istio.io/exportTo: ".,audit"}
spec:
  selector: {app: ledger}
  ports: [{name: http, port: 80}]
---
# Left behind after an incident. The guardrail forbids it.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: ledger-debug, namespace: payments}
spec:
  ingressClassName: public
  rules:
  - host: ledger.example.com
    http:
      paths:
      - path: /
        pathType: Prefix
        backend:
          service: {name: ledger, port: {number: 80}}
