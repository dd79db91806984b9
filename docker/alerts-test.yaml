# promtool test rules docker/alerts-test.yaml
rule_files: [alerts.yaml]
tests:
  - name: each alert fires for the scope that has the trouble, and for no other
    interval: 1m
    input_series:
      - { series: 'dedup_cases_oldest_seconds{scope="bad"}', values: 0+60x40 }
      - { series: 'dedup_cases_oldest_seconds{scope="good"}', values: 60x40 }
      - { series: 'dedup_cases_open{scope="bad",reason="FAILED",instance="a"}', values: 60x40 }
      - { series: 'dedup_cases_open{scope="bad",reason="HELD",instance="a"}', values: 60x40 }
      # Two instances report the same 60 cases.
      - { series: 'dedup_cases_open{scope="good",reason="HELD",instance="a"}', values: 60x40 }
      - { series: 'dedup_cases_open{scope="good",reason="HELD",instance="b"}', values: 60x40 }
      - { series: 'dedup_deferral_longest_seconds{scope="bad"}', values: 0+60x40 }
      - { series: 'dedup_deferral_longest_seconds{scope="good"}', values: 2x40 }
      - { series: 'dedup_relay_lag_seconds{scope="bad"}', values: 0+60x40 }
      - { series: 'dedup_relay_lag_seconds{scope="good"}', values: 1x40 }
      - { series: 'dedup_lock_outages_total{instance="a"}', values: 0x30 1x10 }
      - { series: 'dedup_lock_outages_total{instance="b"}', values: 0x40 }
      - { series: 'dedup_keys_total{scope="bad",source="position"}', values: 0+1x40 }
      - { series: 'dedup_keys_total{scope="good",source="message_id"}', values: 0+1x40 }
    promql_expr_test:
      - eval_time: 40m
        expr: ALERTS{alertstate="firing"}
        exp_samples:
          - { value: 1, labels: 'ALERTS{alertname="DedupCaseWaiting",alertstate="firing",scope="bad",severity="page"}' }
          - { value: 1, labels: 'ALERTS{alertname="DedupCasesPilingUp",alertstate="firing",scope="bad",severity="page"}' }
          - { value: 1, labels: 'ALERTS{alertname="DedupPartitionStuck",alertstate="firing",scope="bad",severity="page"}' }
          - { value: 1, labels: 'ALERTS{alertname="DedupRelayBehind",alertstate="firing",scope="bad",severity="ticket"}' }
          - { value: 1, labels: 'ALERTS{alertname="DedupLockOutage",alertstate="firing",instance="a",severity="ticket"}' }
          - { value: 1, labels: 'ALERTS{alertname="DedupRecordsWithoutId",alertstate="firing",scope="bad",severity="ticket"}' }
      - eval_time: 4m
        expr: ALERTS{alertstate="firing",severity="page"}
        exp_samples: []
