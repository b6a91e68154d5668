{{- /* A generated certificate is in this file too, since the rules must carry its authority. */}}
{{- if .Values.webhook.enabled }}
{{- $name := include "exportgate.webhook.name" . }}
{{- $labels := include "exportgate.labels" (list . "webhook") }}
{{- $webhook := .Values.webhook }}
{{- $client := dict "service" (dict "namespace" .Release.Namespace "name" $name "path" "/validate") }}
{{- $host := printf "%s.%s.svc" $name .Release.Namespace }}
{{- with $webhook.url }}
{{- $client = dict "url" . }}
{{- $host = (urlParse .).hostname }}
{{- end }}

{{- if eq $webhook.tls.source "generated" }}
{{- $kept := lookup "v1" "Secret" .Release.Namespace (printf "%s-tls" $name) }}
{{- $tls := $kept.data }}
{{- if ne $host (dig "metadata" "annotations" "exportgate.io/host" "" $kept) }}
{{- $authority := genCA "exportgate" 3650 }}
{{- $isAddress := regexMatch "^[0-9.]+$|:" $host }}
{{- $certificate := genSignedCert $host (ternary (list $host) list $isAddress) (ternary list (list $host) $isAddress) 3650 $authority }}
{{- $tls = dict "ca.crt" (b64enc $authority.Cert) "tls.crt" (b64enc $certificate.Cert) "tls.key" (b64enc $certificate.Key) }}
{{- end }}
{{- $_ := set $client "caBundle" (get $tls "ca.crt") }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}-tls
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- $labels | nindent 4 }}
  annotations: {exportgate.io/host: {{ quote $host }}}
type: kubernetes.io/tls
data: {{- toYaml $tls | nindent 2 }}
{{- else }}
{{- $issuer := $webhook.tls.issuerRef }}
{{- if not $issuer }}
{{- $issuer = dict "kind" "Issuer" "name" $name }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}-root
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- $labels | nindent 4 }}
spec:
  selfSigned: {}
---
# An authority that outlasts the certificates, so that the API server trusts a renewed one at once.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}-ca
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- $labels | nindent 4 }}
spec:
  isCA: true
  commonName: exportgate
  duration: 87600h
  secretName: {{ $name }}-ca
  privateKey: {rotationPolicy: Never}
  issuerRef: {kind: Issuer, name: {{ $name }}-root}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- $labels | nindent 4 }}
spec:
  ca: {secretName: {{ $name }}-ca}
---
{{- end }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- $labels | nindent 4 }}
spec:
  dnsNames: [{{ quote $host }}]
  secretName: {{ $name }}-tls
  issuerRef: {{ toJson $issuer }}
{{- end }}
{{- /* By name, which nobody can change. A label would let a namespace exempt itself. */}}
{{- $exempt := append $webhook.exemptNamespaces .Release.Namespace | uniq }}
{{- $judged := dict "matchExpressions" (list (dict "key" "kubernetes.io/metadata.name" "operator" "NotIn" "values" $exempt)) }}
{{- $writer := include "exportgate.controller.user" . }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ include "exportgate.name" . }}
  labels: {{- $labels | nindent 4 }}
  annotations:
    # Otherwise AKS rewrites the `namespaceSelector`, and the next upgrade conflicts with it.
    admissions.enforcer/disabled: "true"
  {{- if eq $webhook.tls.source "cert-manager" }}
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ $name }}
  {{- end }}
webhooks:
- name: objects.exportgate.io
  admissionReviewVersions: [v1]
  sideEffects: None
  timeoutSeconds: {{ $webhook.timeoutSeconds }}
  failurePolicy: {{ ternary "Ignore" $webhook.failurePolicy (eq $webhook.mode "audit") }}
  clientConfig: {{ toJson $client }}
  namespaceSelector: {{ toJson $judged }}
  # An update that leaves labels, annotations and spec alone adds nothing. So a deleted object can
  # lose its finalizers, and a load balancer can report its address, even while the webhook is down.
  matchConditions:
  - name: may-add-a-violation
    expression: >-
      oldObject == null
      || request.?subResource.orValue('') == '' && !has(oldObject.metadata.deletionTimestamp)
      || object.metadata.?labels != oldObject.metadata.?labels
      || object.metadata.?annotations != oldObject.metadata.?annotations
      || request.kind.kind != 'Namespace' && object.?spec != oldObject.?spec
  {{- if $writer }}
  - name: is-not-the-controller
    expression: {{ printf "request.userInfo.username != %q" $writer | quote }}
  {{- end }}
  rules:
  # Labels and annotations can be changed through these subresources too.
  - apiGroups: [""]
    apiVersions: [v1]
    operations: [CREATE, UPDATE]
    resources: [services/status, namespaces/status, namespaces/finalize]
  # An annotation can give an Ingress its class, and a backend.
  - apiGroups: [networking.k8s.io]
    apiVersions: [v1]
    operations: [UPDATE]
    resources: [ingresses/status]
  {{- include "exportgate.reviewRules" (list . "Guarded") }}
# Only admins write these, and they must be able to while the webhook is down.
- name: rules.exportgate.io
  admissionReviewVersions: [v1]
  sideEffects: None
  timeoutSeconds: {{ $webhook.timeoutSeconds }}
  failurePolicy: Ignore
  clientConfig: {{ toJson $client }}
  rules:
  {{- include "exportgate.reviewRules" (list . "FailOpen") }}
  # To delete a rule can widen. That is never refused, and only goes into the audit trail.
  - apiGroups: [exportgate.io]
    apiVersions: ["*"]
    operations: [DELETE]
    resources: [exportmeshes, exportguardrails, serviceexportpolicies]
{{- if $writer }}
# The controller's writes are judged too, but it must be able to narrow while the webhook is down.
- name: controller.exportgate.io
  admissionReviewVersions: [v1]
  sideEffects: None
  timeoutSeconds: {{ min 5 $webhook.timeoutSeconds }}
  failurePolicy: Ignore
  clientConfig: {{ toJson $client }}
  namespaceSelector: {{ toJson $judged }}
  matchConditions:
  - name: is-the-controller
    expression: {{ printf "request.userInfo.username == %q" $writer | quote }}
  rules:
  {{- include "exportgate.reviewRules" (list . "Guarded") }}
{{- end }}
{{- end }}
