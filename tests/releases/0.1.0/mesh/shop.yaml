--- {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {env: prod}}}
--- {apiVersion: v1, kind: Namespace, metadata: {name: web, labels: {team: web}}}
--- {apiVersion: v1, kind: Namespace, metadata: {name: pay, labels: {env: prod, pci: "true"}}}
---
apiVersion: v1
kind: Node
metadata: {name: edge-0, labels: {role: edge}}
spec: {podCIDRs: [10.1.0.0/24]}
status: {addresses: [{type: InternalIP, address: 192.0.2.10}]}
---
apiVersion: v1
kind: Service
metadata: {name: cart, namespace: shop, labels: {app: cart}, annotations: {cnwan.io/profile: video}}
spec: {type: LoadBalancer, clusterIP: 10.96.0.20, selector: {app: cart}, ports: [{name: http, port: 80, targetPort: 8080}]}
status: {loadBalancer: {ingress: [{ip: 198.51.100.7}, {ip: "2001:db8::7"}]}}
---
apiVersion: v1
kind: Service
metadata: {name: ledger, namespace: pay, annotations: {networking.istio.io/exportTo: ".,web"}}
spec: {ports: [{port: 443}]}
---
apiVersion: multicluster.x-k8s.io/v1alpha1
kind: ServiceExport
metadata: {name: ledger, namespace: pay, annotations: {exportgate.io/clusters: west}}
---
# What the controller wrote is still known for its own.
apiVersion: v1
kind: Service
metadata:
  name: old
  namespace: web
  annotations:
    networking.istio.io/exportTo: web
    exportgate.io/managed: '{"networking.istio.io/exportTo":"web"}'
--- {apiVersion: net.gke.io/v1, kind: ServiceExport, metadata: {name: old, namespace: web, labels: {app.kubernetes.io/managed-by: exportgate}}}
---
apiVersion: v1
kind: Pod
metadata: {name: front-0, namespace: web, labels: {app: front}, annotations: {exportgate.io/clusters: east}}
status: {podIP: 10.1.0.11}
---
apiVersion: v1
kind: Pod
metadata: {name: cart-0, namespace: shop, labels: {app: cart}, annotations: {exportgate.io/clusters: east}}
status: {podIP: 10.1.0.21}
---
apiVersion: policy.networking.k8s.io/v1alpha2
kind: ClusterNetworkPolicy
metadata: {name: web}
spec:
  tier: Admin
  priority: 10
  subject: {namespaces: {matchLabels: {team: web}}}
  egress:
  - {name: nodes, action: Deny, to: [{nodes: {matchLabels: {role: edge}}}]}
  - {name: pods, action: Pass, to: [{namespaces: {}}]}
  - {name: api, action: Accept, to: [{domainNames: ["*.api.example"]}], protocols: [{tcp: {destinationPort: {number: 443}}}]}
  - {name: rest, action: Deny, to: [{networks: [0.0.0.0/0, "::/0"]}]}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: front, namespace: web}
spec:
  podSelector: {}
  policyTypes: [Egress]
  egress:
  - to: [{namespaceSelector: {matchLabels: {env: prod}}, podSelector: {matchLabels: {app: cart}}}, {ipBlock: {cidr: 10.0.0.0/8, except: [10.1.0.0/16]}}]
    ports: [{port: 8000, endPort: 8100}]
