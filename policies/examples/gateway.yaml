# An export gateway for a cluster without Istio. It ends mutual TLS behind an internal load balancer:
#   exportgate render --target gateway -f policies/examples/gateway.yaml --cluster east
apiVersion: exportgate.io/v1alpha1
kind: ExportMesh
metadata:
  name: default
spec:
  clusters:
  - name: east
    trustDomains: [east.example]
    loadBalancerProvider: GCP
    gateway:
      tlsSecret: gateway-tls
      networkPublishing:
        type: LoadBalancerService
        loadBalancer:
          scope: Internal
          providerParameters:
            gcp: {subnet: mesh}
  - name: west
    trustDomains: [west.example]
---
apiVersion: v1
kind: Service
metadata:
  name: cart
  namespace: shop
  labels:
    exportgate.io/export: auto
  annotations:
    networking.istio.io/exportTo: ".,web"
spec:
  selector: {app: cart}
  ports:
  - {name: http, port: 80, targetPort: 8080}
---
apiVersion: v1
kind: Service
metadata:
  name: cart-db
  namespace: shop
spec:
  selector: {app: cart-db}
  ports:
  - {name: postgres, port: 5432, targetPort: 5432}
---
apiVersion: exportgate.io/v1alpha1
kind: ExportTest
metadata:
  name: gateway
spec:
  reach:
  - {from: web@west, to: shop/cart@east, allowed: true}
  - {from: ads@west, to: shop/cart@east, reason: NotVisible}
  - {from: shop@west, to: shop/cart-db@east, reason: NotExported}
  errors: []
