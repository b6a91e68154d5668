# Istio's default: every Service is exported and every namespace sees it, but for the few hosts that
# Istio itself keeps cluster-local.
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
apiVersion: v1
kind: Service
metadata:
  name: kube-dns
  namespace: kube-system
spec:
  selector: {app: kube-dns}
  ports:
  - {name: dns-tcp, port: 53, targetPort: 53}
---
apiVersion: exportgate.io/v1alpha1
kind: ExportTest
metadata:
  name: istio-export-everything
spec:
  services:
  - {service: shop/cart, exported: true, reason: Auto, exportTo: ["*"]}
  - {service: shop/cart-db, exported: true, exportTo: ["*"]}
  - {service: kube-system/kube-dns, exported: false, reason: Never}
  errors: []
