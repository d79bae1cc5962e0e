# Prometheus alert rules for fluxglow stations. They expect the scrape job to be named `fluxglow`.
groups:
  - name: fluxglow
    rules:
      - alert: FluxglowNotScraped
        expr: absent(up{job="fluxglow"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Prometheus has no station to watch"
          description: "Name the stations' scrape job `fluxglow`, or a station that stops raises no alert."
      - alert: FluxglowDown
        expr: up{job="fluxglow"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The station at {{ $labels.instance }} does not answer"
          description: "Run `systemctl status 'fluxglow@*'` on it. It inspects nothing if it has stopped."
      - alert: FluxglowNotReady
        expr: fluxglow_ready == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.station }} takes no parts"
          description: "Its console names the fault and the remedy."
      - alert: FluxglowSystemCheckFailed
        expr: fluxglow_system_check{state="failed"} == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.station }} passes nothing: its system check has failed"
          description: "Its console shows what the known-defect panel or the meter readings lacked."
      - alert: FluxglowSystemCheckDue
        # It falls due in every shift, and overnight, so this must wake nobody.
        expr: fluxglow_system_check{state="due"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.station }} passes nothing: its system check is due"
          description: "Enter the meter readings in its console, and run the known-defect panel."
      - alert: FluxglowSuspectParts
        expr: fluxglow_suspects > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.station }} has recalled {{ $value }} parts that it had accepted"
          description: "Keep them from shipping. Its console's system check page lists them."
      - alert: FluxglowAlarm
        # The others have rules of their own.
        expr: fluxglow_alarm{code!~"system_check|suspects|broker|backlog"} == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.station }} has the alarm {{ $labels.code }}"
          description: "Its console gives the alarm's message."
      - alert: FluxglowResultsUnsent
        expr: fluxglow_backlog_age_seconds > 300 and fluxglow_broker_connected == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.station }} has results that the broker has not taken for 5 minutes"
          description: "They are safe in its records, and are sent when the broker takes them."
      - alert: FluxglowBrokerAway
        expr: fluxglow_broker_connected == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.station }} cannot reach its broker"
          description: "Its results wait in its records, and it hears no commands. `fluxglow check` names the cause."
      - alert: FluxglowDiskFilling
        expr: predict_linear(fluxglow_free_bytes[6h], 2 * 86400) < 500 * 2^20
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.station }} will run out of disk within two days"
          description: "It then stops taking parts. Archive its records, or set station.keep_passed_days."
      - alert: FluxglowReviewWaiting
        expr: fluxglow_review_queue > 0 and changes(fluxglow_decisions_total[5m]) == 0
        for: 4h
        labels: {severity: warning}
        annotations:
          summary: "Parts at {{ $labels.station }} have waited 4 hours for an inspector"
          description: "They stay held until someone decides on them in its console."
