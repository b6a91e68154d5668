# Cilium shares this Service's endpoints, which the guardrail forbids.
# $ exportgate check -f FILE -o json
# {"findings": [{"code": "export-forbidden", "name": "ledger"}]}
# $ exportgate decide --profile Cilium -f FILE -o json
# {"services": [{"name": "front", "exported": true}, "..."]}
apiVersion: v1
kind: Namespace
metadata:
  name: web
  labels: {istio-injection: enabled}
---
apiVersion: v1
kind: Namespace
metadata:
  name: pay
  labels: {istio-injection: enabled}
---
apiVersion: v1
kind: Service
metadata:
  name: ledger
  namespace: pay
  annotations: {service.cilium.io/global: 'true'}
spec:
  selector: {app: ledger}
  ports:
  - {name: http, port: 80, targetPort: 8080}
---
apiVersion: v1
kind: Service
metadata:
  name: front
  namespace: web
  annotations: {service.cilium.io/global: 'true'}
spec:
  selector: {app: front}
  ports:
  - {name: http, port: 80, targetPort: 8080}
---
apiVersion: exportgate.io/v1alpha1
kind: ExportGuardrail
metadata: {name: stay}
spec:
  namespaceSelector:
    names: [pay]
  limits: {export: Never}
