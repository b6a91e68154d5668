apiVersion: v1
kind: ServiceList
items:
- metadata: &shop {name: a, namespace: shop, labels: {exportgate.io/export: auto}}
  spec: {ports: [{port: 0o120}]}
- metadata: {<<: *shop, name: !!str b}
---
{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "sh\u006fp"}}
