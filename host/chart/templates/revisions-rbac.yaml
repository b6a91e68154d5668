{{- $accounts := list }}
{{- range $component := list "webhook" "controller" }}
{{- if (get $.Values $component).enabled }}
{{- $account := include (printf "exportgate.%s.name" $component) $ }}
{{- $accounts = append $accounts (dict "kind" "ServiceAccount" "name" $account "namespace" $.Release.Namespace) }}
{{- end }}
{{- end }}
{{- if and $accounts (include "exportgate.followsRevisions" .) }}
{{- $name := printf "%s-revisions" (include "exportgate.name" . | trunc 48 | trimSuffix "-") }}
{{- $labels := include "exportgate.labels" (list . "revisions") }}
{{- $namespace := include "exportgate.istioNamespace" . }}
{{- $kind := ternary "Role" "ClusterRole" (ne $namespace "") }}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- $labels | nindent 4 }}
rules:
- apiGroups: [""]
  resources: [configmaps]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects: {{ toJson $accounts }}
{{- end }}
