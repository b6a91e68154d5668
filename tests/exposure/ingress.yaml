# An Ingress leads to the Service.
# $ exportgate check -f FILE -o json
# {"findings": [{"code": "route-forbidden", "kind": "Ingress"}]}
# $ exportgate report -f FILE -o json
# {"exposures": [{"name": "ledger", "via": "Ingress", "intended": false, "inEffect": true}, "..."]}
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
metadata: {name: ledger, namespace: pay}
spec:
  selector: {app: ledger}
  ports:
  - {name: http, port: 80, targetPort: 8080}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: ledger, namespace: pay}
spec:
  ingressClassName: public
  defaultBackend:
    service:
      name: ledger
      port: {number: 80}
---
apiVersion: exportgate.io/v1alpha1
kind: ExportGuardrail
metadata: {name: inside}
spec:
  namespaceSelector:
    names: [pay]
  limits:
    routes:
    - {ingressClass: internal}
    - {gateway: infra/internal-*}
