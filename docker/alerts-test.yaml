# promtool test rules docker/alerts-test.yaml
rule_files: [alerts.yaml]
tests:
  - name: each alert fires for the scope that has the trouble, and for no other
    interval: 1m
    input_series:
      - { series: 'dedup_cases_waiting_oldest_seconds{scope="bad"}', values: 0+60x40 }
      - { series: 'dedup_cases_waiting_oldest_seconds{scope="good"}', values: 60x40 }
      - { series: 'dedup_cases_waiting{scope="bad",instance="a"}', values: 120x40 }
      # Two instances report the same 60 cases.
      - { series: 'dedup_cases_waiting{scope="good",instance="a"}', values: 60x40 }
      - { series: 'dedup_cases_waiting{scope="good",instance="b"}', values: 60x40 }
      - { series: 'dedup_cases_recovering_oldest_seconds{scope="bad"}', values: 0+60x40 }
      # It is two hours behind, and catching up.
      - { series: 'dedup_cases_recovering_oldest_seconds{scope="good"}', values: 7200-60x40 }
      - { series: 'dedup_cases_recovering{scope="good"}', values: 5000x40 }
      - { series: 'dedup_outage_seconds{scope="long"}', values: 0+60x40 }
      - { series: 'dedup_outage_seconds{scope="short"}', values: 0x35 60+60x5 }
      - { series: 'dedup_lag_oldest_seconds{scope="bad"}', values: 0+60x40 }
      - { series: 'dedup_lag_oldest_seconds{scope="good"}', values: 30x40 }
      - { series: 'dedup_deferral_longest_seconds{scope="bad"}', values: 0+60x40 }
      - { series: 'dedup_deferral_longest_seconds{scope="good"}', values: 2x40 }
      - { series: 'dedup_sends_oldest_seconds{scope="bad"}', values: 0+60x40 }
      - { series: 'dedup_sends_oldest_seconds{scope="good"}', values: 2x40 }
      - { series: 'dedup_relay_lag_seconds{scope="bad"}', values: 0+60x40 }
      - { series: 'dedup_relay_lag_seconds{scope="good"}', values: 1x40 }
      - { series: 'dedup_lock_outages_total{instance="a"}', values: 0x30 1x10 }
      - { series: 'dedup_lock_outages_total{instance="b"}', values: 0x40 }
      - { series: 'dedup_lock_available{instance="b"}', values: 1x40 }
      # It started without Redis, so its counter never rises.
      - { series: 'dedup_lock_outages_total{instance="c"}', values: 1x40 }
      - { series: 'dedup_lock_available{instance="c"}', values: 0x40 }
      - { series: 'dedup_keys_total{scope="bad",source="position"}', values: 0+1x40 }
      - { series: 'dedup_keys_total{scope="good",source="message_id"}', values: 0+1x40 }
      - { series: 'dedup_loss_age_seconds{scope="restored"}', values: _x10 0+60x30 }
      - { series: 'dedup_loss_gone{scope="restored"}', values: 0x9 7x30 }
      - { series: 'dedup_loss_age_seconds{scope="good"}', values: 90000+60x40 }
      - { series: 'dedup_loss_gone{scope="good"}', values: 7x40 }
      - { series: 'dedup_loss_left{scope="good"}', values: 0x40 }
      - { series: 'dedup_postponed_oldest_seconds{scope="bad"}', values: 0+60x40 }
      - { series: 'dedup_postponed_oldest_seconds{scope="good"}', values: 20x40 }
      - { series: 'dedup_scopes_without_listener{instance="a"}', values: 0x30 1x10 }
    promql_expr_test:
      - eval_time: 40m
        expr: ALERTS{alertstate="firing"}
        exp_samples:
          - { value: 1, labels: 'ALERTS{alertname="DedupCaseWaiting",alertstate="firing",scope="bad",severity="page"}' }
          - { value: 1, labels: 'ALERTS{alertname="DedupCasesPilingUp",alertstate="firing",scope="bad",severity="page"}' }
          - { value: 1, labels: 'ALERTS{alertname="DedupPartitionStuck",alertstate="firing",scope="bad",severity="page"}' }
          - { value: 1, labels: 'ALERTS{alertname="DedupSendsStuck",alertstate="firing",scope="bad",severity="page"}' }
          - { value: 1, labels: 'ALERTS{alertname="DedupRecoveryStalled",alertstate="firing",scope="bad",severity="page"}' }
          - { value: 1, labels: 'ALERTS{alertname="DedupRecoveryStalled",alertstate="firing",scope="long",severity="page"}' }
          - { value: 1, labels: 'ALERTS{alertname="DedupOutage",alertstate="firing",scope="long",severity="ticket"}' }
          - { value: 1, labels: 'ALERTS{alertname="DedupOutage",alertstate="firing",scope="short",severity="ticket"}' }
          - { value: 1, labels: 'ALERTS{alertname="DedupLagging",alertstate="firing",scope="bad",severity="ticket"}' }
          - { value: 1, labels: 'ALERTS{alertname="DedupLockOutage",alertstate="firing",instance="c",severity="ticket"}' }
          - { value: 1, labels: 'ALERTS{alertname="DedupRelayBehind",alertstate="firing",scope="bad",severity="ticket"}' }
          - { value: 1, labels: 'ALERTS{alertname="DedupLockOutage",alertstate="firing",instance="a",severity="ticket"}' }
          - { value: 1, labels: 'ALERTS{alertname="DedupRecordsWithoutId",alertstate="firing",scope="bad",severity="ticket"}' }
          - { value: 1, labels: 'ALERTS{alertname="DedupDatabaseWentBack",alertstate="firing",scope="restored",severity="ticket"}' }
          - { value: 1, labels: 'ALERTS{alertname="DedupLostRecordsGone",alertstate="firing",scope="restored",severity="page"}' }
          - { value: 1, labels: 'ALERTS{alertname="DedupTenantWaiting",alertstate="firing",scope="bad",severity="ticket"}' }
          - { value: 1, labels: 'ALERTS{alertname="DedupScopeWithoutListener",alertstate="firing",severity="ticket"}' }
      - eval_time: 4m
        expr: ALERTS{alertstate="firing",severity="page"}
        exp_samples: []
