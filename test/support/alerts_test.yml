# For promtool test rules. Each alert is shown to fire, and to stay quiet in a case much like it.
rule_files: [../../core/control/monitoring/alerts.yml]
evaluation_interval: 1m
tests:
  - name: a healthy pair, with maintenance
    interval: 1m
    input_series:
      - {series: 'weft_subnet_up{sm="a"}', values: 1x60}
      - {series: 'weft_subnet_up{sm="b"}', values: 0x60}
      - {series: 'weft_sm_state{sm="a",state="master"}', values: 1x60}
      - {series: 'weft_sm_state{sm="b",state="master"}', values: 0x60}
      - {series: 'weft_sm_state{sm="b",state="standby"}', values: 1x60}
      - {series: 'weft_sm_priority{sm="a"}', values: 0x60}
      - {series: 'weft_timestamp_seconds{sm="a"}', values: 0+60x60}
      - {series: 'weft_credit_loop{sm="a"}', values: 0x60}
      - {series: 'weft_sm_concerns{sm="a"}', values: 0x60}
      - {series: 'weft_history_failing{sm="a"}', values: 0x60}
      - {series: 'weft_problems{sm="a",kind="drained"}', values: 1x60}
      - {series: 'weft_problems{sm="a",kind="disabled"}', values: 1x60}
      - {series: 'weft_problems{sm="b",kind="slow"}', values: 1x60}
      - {series: 'weft_link_state{sm="a",from="leaf",to="spine",tier="1-2"}', values: 1x60}
      - {series: 'weft_link_maintenance{sm="a",from="leaf",to="spine",tier="1-2"}', values: 1x60}
      - {series: 'weft_link_state{sm="a",from="leaf",to="gpu",tier="host"}', values: 1x60}
      - {series: 'weft_link_rate_bytes_per_second{sm="a",tier="2-3"}', values: 100x60}
      - {series: 'weft_link_transmit_bytes_total{sm="a",tier="2-3",direction="back"}', values: 0+4800x60}
      - {series: 'weft_dropped_mads_total{sm="a",reason="no_receiver"}', values: 0+5x60}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 55m, exp_samples: []}

  - name: everything goes wrong
    interval: 1m
    input_series:
      - {series: 'weft_subnet_up{sm="a"}', values: 0x60}
      - {series: 'weft_sm_state{sm="a",state="master"}', values: 1x60}
      - {series: 'weft_sm_state{sm="a",state="standby"}', values: 0x60}
      - {series: 'weft_sm_priority{sm="b"}', values: 0x20 stale}
      - {series: 'weft_timestamp_seconds{sm="a"}', values: 0x60}
      - {series: 'weft_credit_loop{sm="a"}', values: 1x60}
      - {series: 'weft_sm_concerns{sm="a"}', values: 1x60}
      - {series: 'weft_history_failing{sm="a"}', values: 1x60}
      - {series: 'weft_unsaved_state_files{sm="a"}', values: 0x60}
      - {series: 'weft_problems{sm="a",kind="auto-drained"}', values: 1x60}
      - {series: 'weft_link_state{sm="a",from="leaf",to="spine1",tier="1-2"}', values: 1x60}
      - {series: 'weft_link_state{sm="a",from="leaf",to="spine2",tier="1-2"}', values: 2x60}
      - {series: 'weft_link_rate_bytes_per_second{sm="a",tier="2-3"}', values: 100x60}
      - {series: 'weft_link_transmit_bytes_total{sm="a",tier="2-3",direction="back"}', values: 0+5700x60}
      - {series: 'weft_dropped_mads_total{sm="a",reason="sa_queue_full"}', values: 0+5x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 55m
        exp_samples:
          - {labels: '{alertname="WeftNoMaster"}', value: 1}
          - {labels: '{alertname="WeftSubnetNotUp"}', value: 1}
          - {labels: '{alertname="WeftSmGone"}', value: 1}
          - {labels: '{alertname="WeftMetricsStale"}', value: 1}
          - {labels: '{alertname="WeftCreditLoop"}', value: 1}
          - {labels: '{alertname="WeftSwitchLinksDown"}', value: 1}
          - {labels: '{alertname="WeftProblems"}', value: 1}
          - {labels: '{alertname="WeftSmNeedsAttention"}', value: 1}
          - {labels: '{alertname="WeftLinksSaturated"}', value: 1}
          - {labels: '{alertname="WeftSaOverloaded"}', value: 1}
          - {labels: '{alertname="WeftDiskFailing"}', value: 1}
    alert_rule_test:
      - alertname: WeftSwitchLinksDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, sm: a, tier: 1-2}
            exp_annotations:
              summary: "Links of tier 1-2 that are not Active: 2. See weftctl events."
