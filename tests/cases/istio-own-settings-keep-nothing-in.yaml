# East's MeshConfig keeps `pay` local and west's does not, so west still reaches east's ledger.
apiVersion: exportgate.io/v1alpha1
kind: ExportTest
metadata: {name: istio-own-settings-keep-nothing-in}
spec:
  errors: []
  warnings: [not-applied, mesh-config-overridden]
---
apiVersion: exportgate.io/v1alpha1
kind: ExportMesh
metadata: {name: default}
spec:
  profile: Istio
  clusters:
  - {name: east}
  - {name: west}
---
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
apiVersion: exportgate.io/v1alpha1
kind: ExportGuardrail
metadata: {name: stay}
spec:
  namespaceSelector:
    names: [pay]
  limits: {export: Never}
  clusterSelector:
    names: [east]
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: istio
  namespace: istio-system
  annotations: {exportgate.io/clusters: east}
data: {mesh: '{"serviceSettings": [{"settings": {"clusterLocal": true}, "hosts": ["*.pay.svc.cluster.local"]}]}'}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: istio
  namespace: istio-system
  annotations: {exportgate.io/clusters: west}
data: {mesh: '{}'}
