{{- /* `--reuse-values` from an older chart leaves `alerts` unset. */}}
{{- if (.Values.alerts).enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "exportgate.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- $own := include "exportgate.labels" (list . "alerts") | fromYaml }}
    {{- merge (dict) (.Values.alerts.labels | default dict) $own | toYaml | nindent 4 }}
spec: {{- .Files.Get "alerts.yaml" | nindent 2 }}
{{- end }}
