{{- if and .Values.webhook.enabled (not .Values.webhook.url) }}
{{- $name := include "exportgate.webhook.name" . }}
{{- $labels := include "exportgate.labels" (list . "webhook") }}
{{- $selector := include "exportgate.selector" (list . "webhook") }}
{{- $webhook := .Values.webhook }}
{{- $host := ternary (printf "[%s]" $webhook.listenAddress) $webhook.listenAddress (contains ":" $webhook.listenAddress) }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- $labels | nindent 4 }}
spec:
  replicas: {{ $webhook.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- $labels | nindent 8 }}
        {{- include "exportgate.outsideMesh" . | nindent 8 }}
      annotations: {{ toJson $webhook.podAnnotations }}
    spec:
      serviceAccountName: {{ $name }}
      {{- include "exportgate.pod" . | nindent 6 }}
      priorityClassName: {{ $webhook.priorityClassName | quote }}
      nodeSelector: {{ toJson $webhook.nodeSelector }}
      tolerations: {{ toJson $webhook.tolerations }}
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {{- $selector | nindent 12 }}
      containers:
      - name: webhook
        {{- include "exportgate.container" . | nindent 8 }}
        args:
        - serve
        - --listen={{ $host }}:{{ $webhook.port }}
        - --tls-cert=/etc/exportgate/tls/tls.crt
        - --tls-key=/etc/exportgate/tls/tls.key
        - --drain=5
        - --log-level={{ .Values.logLevel }}
        {{- with .Values.cluster }}
        - {{ printf "--cluster=%s" . | quote }}
        {{- end }}
        {{- with include "exportgate.controller.user" . }}
        - {{ printf "--controller-user=%s" . | quote }}
        {{- end }}
        {{- if eq $webhook.mode "audit" }}
        - --audit
        {{- end }}
        {{- range $webhook.extraArgs }}
        - {{ quote . }}
        {{- end }}
        ports:
        - {name: https, containerPort: {{ $webhook.port }}}
        startupProbe:
          httpGet: {scheme: HTTPS, port: https, path: /healthz}
          periodSeconds: 2
          failureThreshold: 60
        livenessProbe:
          httpGet: {scheme: HTTPS, port: https, path: /healthz}
          timeoutSeconds: 5
        readinessProbe:
          httpGet: {scheme: HTTPS, port: https, path: /readyz}
          periodSeconds: 5
          timeoutSeconds: 5
        resources: {{ toJson $webhook.resources }}
        volumeMounts:
        - {name: tls, mountPath: /etc/exportgate/tls, readOnly: true}
      volumes:
      - name: tls
        secret: {secretName: {{ $name }}-tls}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- $labels | nindent 4 }}
    exportgate.io/export: never
spec:
  selector: {{- $selector | nindent 4 }}
  ports:
  - {name: https, port: 443, targetPort: https}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- $labels | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- $selector | nindent 6 }}
{{- end }}
