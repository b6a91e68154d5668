# Label each tenant's Namespace `tenant: NAME`, and those of ingress gateways and the like
# `shared-infrastructure: "true"`. Tenants must not be able to label Namespaces themselves.
apiVersion: exportgate.io/v1alpha1
kind: ExportGuardrail
metadata:
  name: tenants
spec:
  namespaceSelector:
    matchExpressions:
    - {key: tenant, operator: Exists}
  kinds: [Service, ServiceEntry, VirtualService, DestinationRule]
  message: A tenant's objects are visible only to itself and to shared infrastructure.
  limits:
    export: Never
    exportTo: ["."]
    exportToSelectors:
    - matchLabels: {shared-infrastructure: "true"}
