# For `promtool test rules`. Station `well` must raise nothing, and each other one what its name says.
rule_files: [../../deploy/monitoring/alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="fluxglow",station="well"}', values: 1x300}
      - {series: 'up{job="fluxglow",station="down"}', values: 0x300}
      - {series: 'up{job="other",station="well"}', values: 0x300}
      - {series: 'fluxglow_ready{station="well"}', values: 1x299 0}
      - {series: 'fluxglow_ready{station="not ready"}', values: 0x300}
      - {series: 'fluxglow_system_check{station="well",state="due"}', values: 0x290 1x9}
      - {series: 'fluxglow_system_check{station="well",state="failed"}', values: 0x300}
      - {series: 'fluxglow_system_check{station="due",state="due"}', values: 1x300}
      - {series: 'fluxglow_system_check{station="failed",state="failed"}', values: 0x299 1}
      - {series: 'fluxglow_suspects{station="well"}', values: 0x300}
      - {series: 'fluxglow_suspects{station="suspects"}', values: 4x300}
      - {series: 'fluxglow_alarm{station="suspects",code="suspects"}', values: 1x300}
      - {series: 'fluxglow_alarm{station="drift",code="drift"}', values: 1x300}
      - {series: 'fluxglow_alarm{station="away",code="broker"}', values: 1x300}
      - {series: 'fluxglow_backlog_age_seconds{station="well"}', values: 2x300}
      - {series: 'fluxglow_backlog_age_seconds{station="away"}', values: 0+60x300}
      - {series: 'fluxglow_backlog_age_seconds{station="unsent"}', values: 0+60x300}
      - {series: 'fluxglow_broker_connected{station="well"}', values: 1x298 0 0}
      - {series: 'fluxglow_broker_connected{station="away"}', values: 0x300}
      - {series: 'fluxglow_broker_connected{station="unsent"}', values: 1x300}
      - {series: 'fluxglow_free_bytes{station="well"}', values: 90000000000-1000000x300}
      - {series: 'fluxglow_free_bytes{station="filling"}', values: 90000000000-50000000x300}
      - {series: 'fluxglow_review_queue{station="well"}', values: 3x300}
      - {series: 'fluxglow_review_queue{station="waiting"}', values: 3x300}
      # The last decisions were 3 and 4.5 hours ago.
      - {series: 'fluxglow_decisions_total{station="well"}', values: 0x119 1x180}
      - {series: 'fluxglow_decisions_total{station="waiting"}', values: 0x29 1x270}
    promql_expr_test:
      - expr: count by (station, alertname) (ALERTS{alertstate="firing"})
        eval_time: 5h
        exp_samples:
          - {labels: '{station="down",alertname="FluxglowDown"}', value: 1}
          - {labels: '{station="not ready",alertname="FluxglowNotReady"}', value: 1}
          - {labels: '{station="due",alertname="FluxglowSystemCheckDue"}', value: 1}
          - {labels: '{station="failed",alertname="FluxglowSystemCheckFailed"}', value: 1}
          - {labels: '{station="suspects",alertname="FluxglowSuspectParts"}', value: 1}
          - {labels: '{station="drift",alertname="FluxglowAlarm"}', value: 1}
          - {labels: '{station="away",alertname="FluxglowBrokerAway"}', value: 1}
          - {labels: '{station="unsent",alertname="FluxglowResultsUnsent"}', value: 1}
          - {labels: '{station="filling",alertname="FluxglowDiskFilling"}', value: 1}
          - {labels: '{station="waiting",alertname="FluxglowReviewWaiting"}', value: 1}
  - interval: 1m
    input_series: [{series: 'up{job="misnamed"}', values: 1x10}]
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{alertname="FluxglowNotScraped"}', value: 1}]
