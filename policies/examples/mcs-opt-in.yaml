# Opt-in MCS. With no policy at all, a Service leaves its cluster when it has a ServiceExport.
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
apiVersion: multicluster.x-k8s.io/v1alpha1
kind: ServiceExport
metadata:
  name: cart
  namespace: shop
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
  name: mcs-opt-in
spec:
  services:
  - {service: shop/cart, exported: true, reason: Requested}
  - {service: shop/cart-db, exported: false, reason: NotRequested}
  errors: []
