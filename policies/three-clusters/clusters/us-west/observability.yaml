apiVersion: v1
kind: Service
metadata:
  name: collector
  namespace: observability
spec:
  selector: {app: collector}
  ports:
  - {name: otlp, port: 4317, targetPort: 4317}
---
apiVersion: v1
kind: Service
metadata:
  name: dashboards
  namespace: observability
  labels:
    exportgate.io/export: never
spec:
  selector: {app: dashboards}
  ports:
  - {name: http, port: 80, targetPort: 8080}
---
apiVersion: exportgate.io/v1alpha1
kind: ServiceExportPolicy
metadata:
  name: dashboards
  namespace: observability
spec:
  serviceSelector: {names: [dashboards]}
  consumers:
  - sourceAddresses:
    - {type: NamedAddress, value: office}
