apiVersion: exportgate.io/v1alpha1
kind: ExportTest
metadata:
  name: exposure
spec:
  files: [.]
  services:
  - {service: shop/cart@east, exported: true}
  - {service: payments/ledger@east, exported: false, exportTo: [audit, payments]}
  errors:
  - {code: route-forbidden, object: Ingress/payments/ledger-debug}
