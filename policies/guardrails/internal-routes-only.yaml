# Label the Namespaces that must never face the internet `exposure: internal`, and name your own
# internal IngressClass and Gateways below. Teams must not be able to label Namespaces themselves,
# nor to create Gateways in `infra`.
apiVersion: exportgate.io/v1alpha1
kind: ExportGuardrail
metadata:
  name: internal-routes-only
spec:
  namespaceSelector:
    matchLabels: {exposure: internal}
  message: These Services are reached only through the internal entry points.
  limits:
    routes:
    - ingressClass: internal
    - gateway: infra/internal-*
    # Otherwise a load balancer would be a way around the entry points.
    publishing: [ClusterIP, InternalLoadBalancer, ExternalName]
