# Cluster-local hosts, as a running mesh has them. An exact host beats a wildcard.
apiVersion: v1
kind: ConfigMap
metadata:
  name: istio
  namespace: istio-system
data:
  mesh: |
    serviceSettings:
    - settings: {clusterLocal: true}
      hosts: ["*.cache.svc.cluster.local", cart-db.shop.svc.cluster.local]
    - settings: {clusterLocal: false}
      hosts: [sessions.cache.svc.cluster.local]
---
apiVersion: v1
kind: Service
metadata:
  name: redis
  namespace: cache
spec:
  selector: {app: redis}
  ports:
  - {name: redis, port: 6379, targetPort: 6379}
---
apiVersion: v1
kind: Service
metadata:
  name: sessions
  namespace: cache
spec:
  selector: {app: sessions}
  ports:
  - {name: http, port: 80, targetPort: 8080}
---
apiVersion: v1
kind: Service
metadata:
  name: cart
  namespace: shop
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
  name: istio-cluster-local
spec:
  services:
  - {service: cache/redis, exported: false, reason: Never}
  - {service: cache/sessions, exported: true}
  - {service: shop/cart, exported: true}
  - {service: shop/cart-db, exported: false, reason: Never}
  errors: []
