# Prometheus alert rules. docs/operations.md says what to do about each.
groups:
  - name: kafka-dedup
    rules:
      - alert: DedupCaseWaiting
        expr: max by (scope) (dedup_cases_oldest_seconds) > 1800
        labels: { severity: page }
        annotations:
          summary: "Scope {{ $labels.scope }} has had an open case for over 30 minutes"
      - alert: DedupCasesPilingUp
        expr: sum by (scope) (max by (scope, reason) (dedup_cases_open)) > 100
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "Scope {{ $labels.scope }} has {{ $value }} open cases"
      - alert: DedupPartitionStuck
        expr: max by (scope) (dedup_deferral_longest_seconds) > 300
        labels: { severity: page }
        annotations:
          summary: "A record of scope {{ $labels.scope }} has been deferred for over 5 minutes"
      - alert: DedupRelayBehind
        expr: max by (scope) (dedup_relay_lag_seconds) > 300
        for: 1m
        labels: { severity: ticket }
        annotations:
          summary: "Cases of scope {{ $labels.scope }} are not reaching their compensation topic"
      - alert: DedupLockOutage
        expr: increase(dedup_lock_outages_total[15m]) > 0
        labels: { severity: ticket }
        annotations:
          summary: "Redis has stopped answering {{ $labels.instance }}"
      - alert: DedupRecordsWithoutId
        expr: sum by (scope) (increase(dedup_keys_total{source="position"}[1h])) > 0
        labels: { severity: ticket }
        annotations:
          summary: "Scope {{ $labels.scope }} gets records without a message id, so their re-sends would run twice"
