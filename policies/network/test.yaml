apiVersion: exportgate.io/v1alpha1
kind: ExportTest
metadata: {name: network-policy}
spec:
  files: [cluster.yaml, policies.yaml]
  reach:
  - {fromPod: web/front-0, to: shop/cart, reachable: [shop/cart-0]}
  - {fromPod: monitoring/prometheus-0, to: shop/cart, reachable: [shop/cart-0, shop/cart-canary]}
  - {fromPod: shop/cart-0, toPod: web/front-0, port: 80, reason: NetworkPolicy}
  - {fromPod: shop/cart-0, toHost: api.payments.example, port: 443, allowed: true}
  - {fromPod: shop/cart-0, toHost: api.payments.example, port: 443, protocol: UDP, allowed: false}
  - {fromPod: shop/cart-0, toHost: example.com, port: 443, allowed: false}
  - {fromPod: shop/cart-0, toAddress: 192.0.2.10, port: 6443, allowed: false}
  errors: []
