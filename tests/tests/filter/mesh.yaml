apiVersion: exportgate.io/v1alpha1
kind: ExportMesh
metadata: {name: default}
spec:
  filter: {url: "oci://registry.example/exportgate-filter:1"}
  namedAddresses:
    office: [203.0.113.0/24, "2001:db8:1::/48"]
  clusters:
  - {name: east, labels: {region: us}, trustDomains: [east.example], gateway: {namespace: edge}}
  - {name: west, labels: {region: us}, trustDomains: [west.example]}
  - {name: north, labels: {region: eu}, trustDomains: [shared.example], networks: [10.3.0.0/16]}
  - {name: south, labels: {region: us}, trustDomains: [shared.example], networks: [10.4.0.0/16]}
---
apiVersion: exportgate.io/v1alpha1
kind: ExportGuardrail
metadata: {name: residency}
spec:
  serviceSelector: {names: [profiles]}
  limits:
    consumers: [{clusterSelector: {matchLabels: {region: us}}}]
---
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: Namespace, metadata: {name: web, labels: {team: storefront}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
- apiVersion: v1
  kind: Node
  metadata: {name: bastion, labels: {role: bastion}}
  status: {addresses: [{type: InternalIP, address: 192.0.2.7}]}
---
apiVersion: exportgate.io/v1alpha1
kind: ServiceExportPolicy
metadata: {name: default, namespace: shop}
spec:
  export: Auto
  exportTo: ["."]
  exportToSelectors: [{matchLabels: {team: storefront}}]
---
apiVersion: exportgate.io/v1alpha1
kind: ServiceExportPolicy
metadata: {name: cart, namespace: shop}
spec:
  serviceSelector: {names: [cart]}
  consumers:
  - {serviceAccounts: [frontend], ports: [http]}
  - {namespaceSelector: {names: [shop]}}
  - {serviceAccounts: [tester], endpointSelector: {matchLabels: {track: canary}}}
---
apiVersion: exportgate.io/v1alpha1
kind: ServiceExportPolicy
metadata: {name: console, namespace: shop}
spec:
  serviceSelector: {names: [console]}
  exportTo: ["*"]
  consumers:
  - sourceAddresses: [{type: NamedAddress, value: office}]
  - nodeSelector: {matchLabels: {role: bastion}}
  - {destinationAddresses: [{value: 198.51.100.1}], ports: ["9000-9100"]}
  - {sourceAddresses: [{value: 127.0.0.0/8}, {value: "::1"}], ipFamilies: [IPv4], ports: [81]}
  - {sourceAddresses: [{value: 127.0.0.0/8}, {value: "::1"}], ipFamilies: [IPv6], ports: [82]}
---
apiVersion: v1
kind: ServiceList
items:
- metadata: {name: cart, namespace: shop}
  spec:
    selector: {app: cart}
    ports:
    - {name: http, port: 80, targetPort: 8080}
    - {name: metrics, port: 9090, targetPort: metrics}
- metadata: {name: db, namespace: shop, labels: {exportgate.io/export: never}}
  spec:
    selector: {app: db}
    ports: [{name: mysql, port: 3306}]
- metadata: {name: profiles, namespace: shop}
  spec:
    selector: {app: profiles}
    ports: [{name: grpc, port: 9000}]
- metadata: {name: console, namespace: shop}
  spec:
    selector: {app: console}
    ports:
    - {name: http, port: 80, targetPort: 8080}
    - {name: four, port: 81}
    - {name: six, port: 82}
    - {name: admin, port: 9000}
- metadata: {name: status, namespace: web}
  spec:
    selector: {app: status}
    ports: [{name: http, port: 80}]
