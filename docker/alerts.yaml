# Prometheus alert rules. docs/operations.md says what to do about each.
# A page means that a person is needed. What recovers by itself is a ticket at most, as long as it makes progress.
groups:
  - name: kafka-dedup
    rules:
      - alert: DedupCaseWaiting
        expr: max by (scope) (dedup_cases_waiting_oldest_seconds) > 1800
        labels: { severity: page }
        annotations:
          summary: "A case of scope {{ $labels.scope }} is over 30 minutes old and waits for a person"
      - alert: DedupCasesPilingUp
        expr: max by (scope) (dedup_cases_waiting) > 100
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "Scope {{ $labels.scope }} has {{ $value }} cases that wait for a person"
      # While the oldest case stays the same, its age grows by 900 in 15 minutes.
      - alert: DedupRecoveryStalled
        expr: >
          max by (scope) (dedup_cases_recovering_oldest_seconds) > 1800
          and max by (scope) (delta(dedup_cases_recovering_oldest_seconds[15m])) > 850
          or max by (scope) (dedup_outage_seconds) > 900
        labels: { severity: page }
        annotations:
          summary: "Scope {{ $labels.scope }} has not recovered by itself, and has made no progress for 15 minutes"
      - alert: DedupPartitionStuck
        expr: max by (scope) (dedup_deferral_longest_seconds) > 300
        labels: { severity: page }
        annotations:
          summary: "A record of scope {{ $labels.scope }} has kept its partition waiting for over 5 minutes"
      - alert: DedupSendsStuck
        expr: max by (scope) (dedup_sends_oldest_seconds) > 300
        labels: { severity: page }
        annotations:
          summary: "A send of scope {{ $labels.scope }} has committed, and after 5 minutes the broker does not have it"
      - alert: DedupDatabaseWentBack
        expr: min by (scope) (dedup_loss_age_seconds) < 3600 or max by (scope) (dedup_loss_left) > 0
        labels: { severity: ticket }
        annotations:
          summary: "The database of scope {{ $labels.scope }} has gone back in time. It reads the lost records again by itself"
      - alert: DedupLostRecordsGone
        expr: max by (scope) (dedup_loss_gone) > 0 and min by (scope) (dedup_loss_age_seconds) < 86400
        labels: { severity: page }
        annotations:
          summary: "Scope {{ $labels.scope }} has lost the work of {{ $value }} records that its topics no longer have"
      - alert: DedupTenantWaiting
        expr: max by (scope) (dedup_postponed_oldest_seconds) > 300
        labels: { severity: ticket }
        annotations:
          summary: "A tenant's records in scope {{ $labels.scope }} have been postponed for five minutes. They will run by themselves"
      - alert: DedupScopeWithoutListener
        expr: max(dedup_scopes_without_listener) > 0
        labels: { severity: ticket }
        annotations:
          summary: "A scope has open cases or sends, and no listener that would work them off"
      - alert: DedupOutage
        expr: max by (scope) (dedup_outage_seconds) > 60
        labels: { severity: ticket }
        annotations:
          summary: "Record after record of scope {{ $labels.scope }} fails. It will catch up by itself"
      - alert: DedupLagging
        expr: max by (scope) (dedup_lag_oldest_seconds) > 900
        labels: { severity: ticket }
        annotations:
          summary: "Scope {{ $labels.scope }} has held records for over 15 minutes, which Kafka's lag does not show"
      - alert: DedupRelayBehind
        expr: max by (scope) (dedup_relay_lag_seconds) > 300
        for: 1m
        labels: { severity: ticket }
        annotations:
          summary: "Cases of scope {{ $labels.scope }} are not reaching their compensation topic"
      - alert: DedupLockOutage
        expr: dedup_lock_available == 0 or increase(dedup_lock_outages_total[15m]) > 0
        labels: { severity: ticket }
        annotations:
          summary: "Redis has stopped answering {{ $labels.instance }}"
      - alert: DedupRecordsWithoutId
        expr: sum by (scope) (increase(dedup_keys_total{source="position"}[1h])) > 0
        labels: { severity: ticket }
        annotations:
          summary: "Scope {{ $labels.scope }} gets records without a message id, so their re-sends would run twice"
