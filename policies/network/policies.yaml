# Admins: monitoring always gets in. Tenants may call pods, and one API outside.
apiVersion: policy.networking.k8s.io/v1alpha2
kind: ClusterNetworkPolicy
metadata: {name: tenants}
spec:
  tier: Admin
  priority: 10
  subject: {namespaces: {matchLabels: {tenant: "true"}}}
  ingress:
  - name: monitoring
    action: Accept
    from: [{namespaces: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
  egress:
  - name: control-plane
    action: Deny
    to: [{nodes: {matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]}}]
  - name: pods
    action: Pass
    to: [{namespaces: {}}]
  - name: payments
    action: Accept
    to: [{domainNames: ["*.payments.example"]}]
    protocols: [{tcp: {destinationPort: {number: 443}}}]
  - name: everything-else
    action: Deny
    to: [{networks: [0.0.0.0/0, "::/0"]}]
---
# The shop's owners let the front end in. They forgot the canary.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: cart, namespace: shop}
spec:
  podSelector: {matchLabels: {app: cart, track: stable}}
  ingress:
  - from:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: web}}
      podSelector: {matchLabels: {app: front}}
    ports: [{port: http}]
---
# A tenant's pod that no NetworkPolicy selects is closed.
apiVersion: policy.networking.k8s.io/v1alpha2
kind: ClusterNetworkPolicy
metadata: {name: closed}
spec:
  tier: Baseline
  priority: 10
  subject: {namespaces: {matchLabels: {tenant: "true"}}}
  ingress:
  - {name: by-default, action: Deny, from: [{namespaces: {}}]}
