# Cases for `promtool test rules`: each alert fires in its state, and none does while all is well.
rule_files: [../host/chart/alerts.yaml]
tests:
- name: a leader, a replica that stands by, and a dry run elsewhere
  input_series:
  - {series: 'exportgate_controller_leader{job="east", pod="a"}', values: 1x60}
  - {series: 'exportgate_controller_leader{job="east", pod="b"}', values: 0x60}
  - {series: 'exportgate_controller_leader{job="west", pod="a"}', values: 0x60}
  - {series: 'exportgate_controller_dry_run{job="east", pod="a"}', values: 0x60}
  - {series: 'exportgate_controller_dry_run{job="west", pod="a"}', values: 1x60}
  - {series: 'exportgate_controller_registry_current{job="east", pod="a"}', values: 1x60}
  - {series: 'exportgate_controller_registry_current{job="east", pod="b"}', values: 0x60}
  - {series: 'exportgate_gateway_rules_current{job="east", pod="c"}', values: 1x59 0}
  - {series: 'exportgate_controller_caches_current{job="east", pod="a"}', values: 1x58 0 0}
  - {series: 'exportgate_controller_held_scopes{job="east", pod="a"}', values: 0x60}
  - {series: 'exportgate_controller_failures{job="east", pod="a"}', values: 0x60}
  - {series: 'exportgate_controller_rules_not_in_effect{job="east", pod="a"}', values: 0x60}
  - {series: 'exportgate_webhook_failures_total{job="east", cause="busy"}', values: 3x60}
  interval: 1m
  promql_expr_test:
  - {expr: 'ALERTS{alertstate="firing"}', eval_time: 60m, exp_samples: []}
- name: everything is wrong
  input_series:
  - {series: 'exportgate_controller_leader{job="east"}', values: 1x60}
  - {series: 'exportgate_controller_leader{job="west"}', values: 0x60}
  - {series: 'exportgate_controller_dry_run{job="west"}', values: 0x60}
  - {series: 'exportgate_controller_registry_current{job="east"}', values: 0x60}
  - {series: 'exportgate_gateway_rules_current{job="east"}', values: 0x60}
  - {series: 'exportgate_controller_caches_current{job="east"}', values: 0x60}
  - {series: 'exportgate_controller_held_scopes{job="east"}', values: 1x60}
  - {series: 'exportgate_controller_failures{job="east"}', values: 2x60}
  - {series: 'exportgate_controller_rules_not_in_effect{job="east"}', values: 1x60}
  - {series: 'exportgate_webhook_failures_total{job="east", cause="busy"}', values: 0+1x60}
  - {series: 'exportgate_webhook_confirmations_total{job="west", result="failed"}', values: 0+1x60}
  interval: 1m
  promql_expr_test:
  - expr: count by (alertname) (ALERTS{alertstate="firing"})
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="ExportgateWatchBehind"}', value: 1}
    - {labels: '{alertname="ExportgateNoLeader"}', value: 1}
    - {labels: '{alertname="ExportgateScopeSuspended"}', value: 1}
    - {labels: '{alertname="ExportgateWritesFailing"}', value: 1}
    - {labels: '{alertname="ExportgateRuleNotInEffect"}', value: 1}
    - {labels: '{alertname="ExportgateRegistryBehind"}', value: 1}
    - {labels: '{alertname="ExportgateGatewayBehind"}', value: 1}
    - {labels: '{alertname="ExportgateReviewsUnjudged"}', value: 2}
- name: the last pod of a controller ends, and another controller turns into a dry run
  input_series:
  - {series: 'exportgate_controller_leader{job="east", pod="a"}', values: 1x10 stale}
  - {series: 'exportgate_controller_dry_run{job="east", pod="a"}', values: 0x10 stale}
  - {series: 'exportgate_controller_dry_run{job="west", pod="a"}', values: 0x10 stale}
  - {series: 'exportgate_controller_dry_run{job="west", pod="b"}', values: _x10 1x50}
  interval: 1m
  promql_expr_test:
  - expr: count by (alertname, job) (ALERTS{alertstate="firing"})
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="ExportgateNoLeader", job="east"}', value: 1}
