{{- if .Values.webhook.enabled }}
{{- $name := include "exportgate.webhook.name" . }}
{{- $labels := include "exportgate.labels" (list . "webhook") }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- $labels | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
rules: {{- include "exportgate.watchRules" . | nindent 0 }}
{{- /* These show whether a write breaks a route, or completes one that is forbidden. */}}
- apiGroups: [networking.istio.io]
  resources: [virtualservices]
  verbs: [list, watch]
{{- include "exportgate.kindRules" (list . "Routes") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
- {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
