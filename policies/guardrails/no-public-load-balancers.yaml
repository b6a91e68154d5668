# Give each cluster its `loadBalancerProvider` in the ExportMesh: without one, no load balancer counts
# as internal. Label the Namespaces of ingress gateways `public-ingress: "true"`. Teams must not be
# able to label Namespaces themselves.
apiVersion: exportgate.io/v1alpha1
kind: ExportGuardrail
metadata:
  name: no-public-load-balancers
spec:
  except:
  - namespaceSelector:
      matchLabels: {public-ingress: "true"}
  message: Public traffic comes in through the ingress gateways.
  limits:
    # A node port or an external IP is as public as the nodes are, so neither is listed.
    publishing: [ClusterIP, InternalLoadBalancer, ExternalName]
