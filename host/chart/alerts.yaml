# Alert rules for Prometheus. With `alerts.enabled`, the chart installs them as a PrometheusRule.
groups:
- name: exportgate
  rules:
  - alert: ExportgateWatchBehind
    expr: exportgate_controller_caches_current == 0
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: The controller cannot keep up with the API server.
      description: It widens nothing, and may not see a new guardrail. Its log names the watch.
  - alert: ExportgateNoLeader
    # The last day's series stand for a controller that has no running pod.
    expr: >-
      min without (instance, pod) (min_over_time(exportgate_controller_dry_run[1d])) == 0
      unless max without (instance, pod) (exportgate_controller_leader) == 1
      unless max without (instance, pod) (exportgate_controller_dry_run) == 1
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: No controller leads.
      description: Nothing is exported or withdrawn. Look at the Lease exportgate-controller and at the log.
  - alert: ExportgateScopeSuspended
    expr: exportgate_controller_held_scopes > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: The controller widens nothing in some namespace, or in the cluster.
      description: A rule is invalid or over its budget. `kubectl get exportgate -A` shows which.
  - alert: ExportgateWritesFailing
    expr: exportgate_controller_failures > 0
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: The controller cannot carry out its plan.
      description: A write is refused or undone, or a WasmPlugin cannot be made. The condition InEffect says which.
  - alert: ExportgateRuleNotInEffect
    expr: exportgate_controller_rules_not_in_effect > 0
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: A policy or a guardrail is not in effect.
      description: Run `kubectl get exportgate -A`, and read the condition InEffect.
  - alert: ExportgateRegistryBehind
    expr: exportgate_controller_registry_current == 0 and exportgate_controller_leader == 1
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: A service registry is out of date.
      description: It may list a Service that was withdrawn. The log says why.
  - alert: ExportgateGatewayBehind
    expr: exportgate_gateway_rules_current == 0
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: A pod of the export gateway does not have its current rules.
      description: It may serve a Service that was withdrawn, or refuse all. Its agent's log says why.
  - alert: ExportgateReviewsUnjudged
    expr: sum without (cause) (increase(exportgate_webhook_failures_total[10m])) > 0 or sum without (result) (increase(exportgate_webhook_confirmations_total{result="failed"}[10m])) > 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: The webhook refuses writes that it cannot judge.
      description: Its log says why.
