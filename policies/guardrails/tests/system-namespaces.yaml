apiVersion: exportgate.io/v1alpha1
kind: ExportTest
metadata:
  name: system-namespaces
spec:
  files: [../system-namespaces.yaml]
  services:
  - {service: kube-system/kube-dns, exported: false, reason: Never}
  - {service: cert-manager/webhook, exported: false, reason: Never}
  - {service: default/kubernetes, exported: false, reason: Never}
  - {service: default/hello, exported: true}
  errors:
  - {code: export-forbidden, object: ServiceExport/cert-manager/webhook}
---
apiVersion: exportgate.io/v1alpha1
kind: ServiceExportPolicy
metadata:
  name: open
  namespace: default
spec:
  export: Auto
---
apiVersion: v1
kind: Service
metadata:
  name: kube-dns
  namespace: kube-system
  labels:
    exportgate.io/export: auto
spec:
  selector: {app: kube-dns}
  ports:
  - {name: dns-tcp, port: 53, targetPort: 53}
---
apiVersion: v1
kind: Service
metadata:
  name: webhook
  namespace: cert-manager
spec:
  selector: {app: webhook}
  ports:
  - {name: http, port: 80, targetPort: 8080}
---
apiVersion: multicluster.x-k8s.io/v1alpha1
kind: ServiceExport
metadata:
  name: webhook
  namespace: cert-manager
---
apiVersion: v1
kind: Service
metadata:
  name: kubernetes
  namespace: default
spec:
  selector: {app: kubernetes}
  ports:
  - {name: http, port: 80, targetPort: 8080}
---
apiVersion: v1
kind: Service
metadata:
  name: hello
  namespace: default
spec:
  selector: {app: hello}
  ports:
  - {name: http, port: 80, targetPort: 8080}
