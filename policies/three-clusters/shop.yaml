apiVersion: exportgate.io/v1alpha1
kind: ServiceExportPolicy
metadata:
  name: default
  namespace: shop
spec:
  export: Auto
  exportTo: [".", web]
---
apiVersion: exportgate.io/v1alpha1
kind: ServiceExportPolicy
metadata:
  name: databases
  namespace: shop
spec:
  serviceSelector:
    matchLabels: {tier: db}
  export: Never
  exportTo: ["."]
---
apiVersion: exportgate.io/v1alpha1
kind: ServiceExportPolicy
metadata:
  name: cart
  namespace: shop
spec:
  serviceSelector: {names: [cart]}
  consumers:
  - namespaceSelector: {names: [web]}
    serviceAccounts: [frontend]
    ports: [http]
  - namespaceSelector: {names: [shop]}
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
  - {name: metrics, port: 9090, targetPort: 9090}
---
apiVersion: v1
kind: Service
metadata:
  name: cart-db
  namespace: shop
  labels:
    tier: db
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
