apiVersion: exportgate.io/v1alpha1
kind: ExportMesh
metadata: {name: default}
spec:
  profile: MCS
  rootNamespace: mesh
  meshConfig: mesh/istio
  manageServiceSettings: true
  readCNWANLabels: true
  admins: {groups: [platform], users: [root]}
  clusterDomain: cluster.local
  serviceExportAPIVersion: net.gke.io/v1
  filter:
    url: oci://registry.example/exportgate-filter:0.1.0
    sha256: "0000000000000000000000000000000000000000000000000000000000000000"
    imagePullSecret: registry
    unknownCluster: remote
    audit: false
    trustPeerMetadata: true
  namedAddresses: {office: [203.0.113.0/24, "2001:db8::/32"]}
  registry:
    etcd:
      endpoints: ["https://etcd.example:2379"]
      prefix: /services
      secret: {namespace: exportgate, name: exportgate-registry}
    annotations: [cnwan.io/*]
    namespaces: {shop: store}
    resyncSeconds: 10
  clusters:
  - name: east
    labels: {region: us}
    trustDomains: [east.example]
    networks: [10.1.0.0/16]
    loadBalancerProvider: AWS
    gateway:
      namespace: edge
      image: envoyproxy/envoy:distroless-v1.39.3
      replicas: 3
      tlsSecret: gateway-tls
      networkPublishing:
        type: LoadBalancerService
        loadBalancer: {scope: External, providerParameters: {type: AWS, aws: {type: NLB, allocationIds: [eipalloc-0a1b]}}}
        containerPorts: [{name: https, portNumber: 8443}]
        nodePorts: [{name: https, portNumber: 30443}]
  - name: west
    labels: {region: eu}
    trustDomains: [west.example]
    networks: [10.2.0.0/16]
    loadBalancerProvider: Azure
    gateway:
      networkPublishing:
        loadBalancer: {providerParameters: {azure: {address: 10.2.0.9, subnet: edge}}}
--- {apiVersion: v1, kind: ConfigMap, metadata: {name: istio, namespace: mesh}, data: {mesh: "{}"}}
---
apiVersion: exportgate.io/v1alpha1
kind: ServiceExportPolicy
metadata: {name: production, namespace: mesh}
spec:
  serviceSelector: {names: ["*"]}
  namespaceSelector: {matchExpressions: [{key: env, operator: In, values: [prod]}]}
  clusterSelector: {names: [east]}
  priority: 100
  export: Auto
  exportTo: ["."]
---
apiVersion: exportgate.io/v1alpha1
kind: ServiceExportPolicy
metadata: {name: cart, namespace: shop}
spec:
  serviceSelector: {matchLabels: {app: cart}}
  exportTo: [".", "pr-*"]
  exportToSelectors: [{matchLabels: {team: web}}]
  consumers:
  - {clusterSelector: {matchLabels: {region: eu}}, namespaceSelector: {names: [web]}, serviceAccounts: [front], ports: [http]}
  - {podSelector: {matchLabels: {app: front}}, endpointSelector: {matchLabels: {app: cart}}, ports: [80, 9000-9100]}
  - {nodeSelector: {matchLabels: {role: edge}}, ipFamilies: [IPv4]}
  - {sourceAddresses: [{type: NamedAddress, value: office}], destinationAddresses: [{type: IPAddress, value: 10.0.0.0/8}]}
---
apiVersion: exportgate.io/v1alpha1
kind: ExportGuardrail
metadata: {name: cards}
spec:
  namespaceSelector: {matchLabels: {pci: "true"}}
  except: [{serviceSelector: {names: [status]}}]
  kinds: [Service, ServiceEntry, VirtualService, DestinationRule]
  enforcement: Enforce
  message: Card data stays in its cluster.
  limits:
    export: Never
    exportTo: ["."]
    exportToSelectors: [{matchLabels: {pci: "true"}}]
    consumers: [{serviceAccounts: [auditor]}]
    publishing: [ClusterIP, InternalLoadBalancer]
---
apiVersion: exportgate.io/v1alpha1
kind: ExportGuardrail
metadata: {name: trial}
spec: {clusterSelector: {names: [west]}, enforcement: Warn, limits: {export: Manual}}
