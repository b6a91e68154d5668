apiVersion: exportgate.io/v1alpha1
kind: ExportTest
metadata: {name: every-field}
spec:
  files: [mesh.yaml, shop.yaml]
  services:
  - {service: shop/cart@east, export: Auto, exported: true, reason: Auto, exportTo: [shop, web]}
  reach:
  - {from: web/front@west, to: shop/cart@east, port: http, allowed: true, reason: Allowed}
  - {from: web@east, to: shop/cart@east, port: 80, fromLabels: {app: front}, toLabels: {app: cart}, allowed: true}
  - {from: web@east, to: shop/cart@east, fromAddress: 203.0.113.1, toAddress: 10.96.0.20, allowed: true}
  - {fromPod: web/front-0, to: shop/cart@east, reachable: [shop/cart-0]}
  - {fromPod: web/front-0, toPod: shop/cart-0, port: 8080, protocol: UDP, reason: NetworkPolicy}
  - {fromPod: web/front-0, toHost: v1.api.example, port: 443, allowed: true}
  errors:
  - {code: export-forbidden, object: ServiceExport/pay/ledger}
  - {code: export-to-forbidden, object: Service/pay/ledger}
  warnings: [limited-by-guardrail]
