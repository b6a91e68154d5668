# Istio's default, inverted: nothing is shared until its namespace or the Service itself says so.
apiVersion: exportgate.io/v1alpha1
kind: ServiceExportPolicy
metadata:
  name: default
  namespace: istio-system
spec:
  export: Manual
  exportTo: ["."]
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: istio
  namespace: istio-system
data:
  mesh: |
    rootNamespace: istio-system
---
apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels:
    exportgate.io/export: auto
---
apiVersion: v1
kind: Namespace
metadata:
  name: web
---
apiVersion: exportgate.io/v1alpha1
kind: ServiceExportPolicy
metadata:
  name: default
  namespace: shop
spec:
  exportTo: [".", web]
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
  labels:
    exportgate.io/export: never
  annotations:
    networking.istio.io/exportTo: "."
spec:
  selector: {app: cart-db}
  ports:
  - {name: postgres, port: 5432, targetPort: 5432}
---
apiVersion: v1
kind: Service
metadata:
  name: frontend
  namespace: web
spec:
  selector: {app: frontend}
  ports:
  - {name: http, port: 80, targetPort: 8080}
---
apiVersion: exportgate.io/v1alpha1
kind: ExportTest
metadata:
  name: istio-private-by-default
spec:
  services:
  - {service: web/frontend, exported: false, reason: NotRequested, exportTo: [web]}
  - {service: shop/cart, exported: true, exportTo: [shop, web]}
  - {service: shop/cart-db, exported: false, exportTo: [shop]}
  reach:
  - {from: web, to: shop/cart, allowed: true}
  - {from: web, to: shop/cart-db, reason: NotVisible}
  errors: []
