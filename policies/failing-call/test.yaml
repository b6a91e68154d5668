apiVersion: exportgate.io/v1alpha1
kind: ExportTest
metadata: {name: failing-call}
spec:
  files: [apps.yaml, istio.yaml]
  reach:
  - {fromWorkload: shop/checkout, to: pay/ledger, allowed: true, certain: false}
  - {fromWorkload: shop/cart, to: pay/ledger, reason: AuthorizationPolicy, enforced: true}
  - {fromWorkload: reports/nightly, to: pay/ledger, reason: PeerAuthentication}
  - {fromWorkload: web/front, to: pay/ledger, reason: NotImported}
  - {fromWorkload: web/front, to: pay/ledger, asIs: true, reason: PeerAuthentication}
  errors: []
