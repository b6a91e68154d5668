# What `kubectl get namespaces,nodes,services,pods -A -o yaml` would give, cut down.
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: Namespace, metadata: {name: web, labels: {tenant: "true"}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {tenant: "true"}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: monitoring}}
- apiVersion: v1
  kind: Node
  metadata: {name: control-0, labels: {node-role.kubernetes.io/control-plane: ""}}
  spec: {podCIDRs: [10.244.0.0/24]}
  status: {addresses: [{type: InternalIP, address: 192.0.2.10}]}
- apiVersion: v1
  kind: Service
  metadata: {name: cart, namespace: shop}
  spec:
    clusterIP: 10.96.0.20
    selector: {app: cart}
    ports: [{name: http, port: 80, targetPort: http}]
- apiVersion: v1
  kind: Pod
  metadata: {name: front-0, namespace: web, labels: {app: front}}
  spec: {containers: [{name: front}]}
  status: {podIP: 10.244.0.11}
- apiVersion: v1
  kind: Pod
  metadata: {name: cart-0, namespace: shop, labels: {app: cart, track: stable}}
  spec: {containers: [{name: cart, ports: [{name: http, containerPort: 8080}]}]}
  status: {podIP: 10.244.0.21}
- apiVersion: v1
  kind: Pod
  metadata: {name: cart-canary, namespace: shop, labels: {app: cart, track: canary}}
  spec: {containers: [{name: cart, ports: [{name: http, containerPort: 8080}]}]}
  status: {podIP: 10.244.0.22}
- apiVersion: v1
  kind: Pod
  metadata: {name: prometheus-0, namespace: monitoring}
  spec: {containers: [{name: prometheus}]}
  status: {podIP: 10.244.0.31}
