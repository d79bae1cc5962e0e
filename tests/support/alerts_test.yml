# For `promtool test rules`. Station `well` must raise nothing, and station `ill` everything.
rule_files: [../../deploy/monitoring/alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="fluxglow",station="well"}', values: 1x300}
      - {series: 'up{job="fluxglow",station="ill"}', values: 0x300}
      - {series: 'up{job="other",station="well"}', values: 0x300}
      - {series: 'fluxglow_ready{station="well"}', values: 1x299 0}
      - {series: 'fluxglow_ready{station="ill"}', values: 0x300}
      - {series: 'fluxglow_system_check{station="well",state="good"}', values: 1x300}
      - {series: 'fluxglow_system_check{station="well",state="failed"}', values: 0x300}
      - {series: 'fluxglow_system_check{station="ill",state="failed"}', values: 1x300}
      - {series: 'fluxglow_alarm{station="ill",code="drift"}', values: 1x300}
      - {series: 'fluxglow_alarm{station="ill",code="broker"}', values: 1x300}
      - {series: 'fluxglow_backlog_age_seconds{station="well"}', values: 2x300}
      - {series: 'fluxglow_backlog_age_seconds{station="ill"}', values: 0+60x300}
      - {series: 'fluxglow_broker_connected{station="well"}', values: 1x298 0 0}
      - {series: 'fluxglow_broker_connected{station="ill"}', values: 0x300}
      - {series: 'fluxglow_free_bytes{station="well"}', values: 90000000000-1000000x300}
      - {series: 'fluxglow_free_bytes{station="ill"}', values: 90000000000-50000000x300}
      - {series: 'fluxglow_review_queue{station="well"}', values: 3x300}
      - {series: 'fluxglow_review_queue{station="ill"}', values: 3x300}
      - {series: 'fluxglow_decisions_total{station="well"}', values: 0+1x300}
      - {series: 'fluxglow_decisions_total{station="ill"}', values: 7x300}
    promql_expr_test:
      - expr: count by (station) (ALERTS{alertstate="firing"})
        eval_time: 5h
        exp_samples: [{labels: '{station="ill"}', value: 8}]
      - expr: count(count by (alertname) (ALERTS{alertstate="firing"}))
        eval_time: 5h
        exp_samples: [{labels: "{}", value: 8}]
