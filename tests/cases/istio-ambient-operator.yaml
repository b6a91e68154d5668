# Istio's ambient profile shares only Services with the global label.
apiVersion: exportgate.io/v1alpha1
kind: ExportTest
metadata: {name: istio-ambient-operator}
spec:
  services:
  - {service: pay/ledger, exported: false, reason: NotRequested}
  - {service: pay/rates, exported: true, reason: Requested}
---
apiVersion: install.istio.io/v1alpha1
kind: IstioOperator
metadata: {name: mesh, namespace: istio-system}
spec:
  profile: ambient
  meshConfig: {accessLogFile: /dev/stdout}
---
apiVersion: v1
kind: Service
metadata: {name: ledger, namespace: pay}
spec:
  selector: {app: ledger}
  ports:
  - {name: http, port: 80, targetPort: 8080}
---
apiVersion: v1
kind: Service
metadata:
  name: rates
  namespace: pay
  labels: {istio.io/global: 'true'}
spec:
  selector: {app: rates}
  ports:
  - {name: http, port: 80, targetPort: 8080}
