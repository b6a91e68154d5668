apiVersion: exportgate.io/v1alpha1
kind: ExportTest
metadata:
  name: internal-routes-only
spec:
  files: [../internal-routes-only.yaml]
  errors:
  - {code: route-forbidden, object: Ingress/payments/public}
  - {code: route-forbidden, object: VirtualService/shop/around}
---
apiVersion: v1
kind: Namespace
metadata:
  name: payments
  labels: {exposure: internal}
---
apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: v1
kind: Service
metadata: {name: ledger, namespace: payments}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: public, namespace: payments}
spec:
  ingressClassName: nginx
  defaultBackend:
    service: {name: ledger, port: {number: 80}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: internal, namespace: payments}
spec:
  parentRefs: [{name: internal-http, namespace: infra}]
  rules:
  - backendRefs: [{name: ledger, port: 80}]
---
# A VirtualService needs no consent of its backend's namespace.
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: around, namespace: shop}
spec:
  hosts: [shop.example.com]
  gateways: [istio-system/public]
  http:
  - route:
    - destination: {host: ledger.payments.svc.cluster.local}
