apiVersion: exportgate.io/v1alpha1
kind: ExportTest
metadata:
  name: three-clusters
spec:
  files: [.]
  services:
  - {service: shop/cart, exported: true, reason: Auto, exportTo: [shop, web]}
  - {service: shop/cart-db, exported: false, reason: Never, exportTo: [shop]}
  - {service: shop/vat@eu-central, exported: true, exportTo: [payments, shop]}
  - {service: web/frontend, exported: false, reason: NotRequested, exportTo: [web]}
  - {service: accounts/profiles, reason: Requested, exportTo: [accounts, shop, web]}
  - {service: payments/gateway@us-east, exported: true, exportTo: [audit, payments, shop]}
  - {service: payments/ledger@us-east, export: Never, exportTo: [audit, payments]}
  - {service: observability/collector@us-west, exported: true, exportTo: ["*"]}
  reach:
  - {from: web/frontend@us-west, to: shop/cart@us-east, port: 80, allowed: true}
  - {from: web/frontend@us-west, to: shop/cart@us-east, port: 9090, reason: NoConsumerMatch}
  - {from: shop@us-east, to: payments/ledger, reason: NotVisible}
  - {from: audit@us-east, to: payments/ledger, allowed: true}
  - {from: audit@us-west, to: payments/ledger, reason: NotExported}
  - {from: web@eu-central, to: accounts/profiles@eu-central, allowed: true}
  - {from: web@us-east, to: accounts/profiles@eu-central, reason: Guardrail}
  - {from: web@us-west, to: observability/dashboards, fromAddress: 203.0.113.7, allowed: true}
  errors: []
  warnings: [limited-by-guardrail]
