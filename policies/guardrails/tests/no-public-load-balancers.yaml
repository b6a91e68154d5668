apiVersion: exportgate.io/v1alpha1
kind: ExportTest
metadata:
  name: no-public-load-balancers
spec:
  files: [../no-public-load-balancers.yaml]
  errors:
  - {code: publishing-forbidden, object: Service/shop/admin}
  - {code: publishing-forbidden, object: Service/shop/debug}
---
apiVersion: exportgate.io/v1alpha1
kind: ExportMesh
metadata:
  name: default
spec:
  clusters:
  - {name: east, loadBalancerProvider: GCP}
---
apiVersion: v1
kind: Namespace
metadata:
  name: ingress
  labels:
    public-ingress: "true"
---
apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: v1
kind: Service
metadata:
  name: gateway
  namespace: ingress
spec:
  type: LoadBalancer
  selector: {app: gateway}
  ports:
  - {name: http, port: 80, targetPort: 8080}
---
apiVersion: v1
kind: Service
metadata:
  name: cart
  namespace: shop
  annotations:
    networking.gke.io/load-balancer-type: Internal
spec:
  type: LoadBalancer
  selector: {app: cart}
  ports:
  - {name: http, port: 80, targetPort: 8080}
---
# Copied from a cluster on Azure. GCP ignores the annotation, and makes a public load balancer.
apiVersion: v1
kind: Service
metadata:
  name: admin
  namespace: shop
  annotations:
    service.beta.kubernetes.io/azure-load-balancer-internal: "true"
spec:
  type: LoadBalancer
  selector: {app: admin}
  ports:
  - {name: http, port: 80, targetPort: 8080}
---
apiVersion: v1
kind: Service
metadata:
  name: debug
  namespace: shop
spec:
  externalIPs: [203.0.113.7]
  selector: {app: debug}
  ports:
  - {name: http, port: 80, targetPort: 8080}
