# Alert rules for Prometheus, over the file that weftsm --metrics-file keeps.
# Links and switches under maintenance raise none of them.
groups:
  - name: weft
    rules:
      - alert: WeftNoMaster
        expr: absent(weft_subnet_up == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No SM has a subnet up.

      - alert: WeftSubnetNotUp
        expr: weft_subnet_up == 0 unless ignoring (state) weft_sm_state{state="standby"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The SM on port {{ $labels.sm }} is no standby, and its subnet is not up.

      - alert: WeftSmGone
        expr: max_over_time(weft_sm_priority[1h]) unless weft_sm_priority
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The SM on port {{ $labels.sm }} has stopped.

      - alert: WeftMetricsStale
        expr: time() - weft_timestamp_seconds > 300
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The metrics of {{ $labels.sm }} are old, so the SM hangs or was lost with its host's power.

      - alert: WeftCreditLoop
        expr: weft_credit_loop == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The routes of {{ $labels.sm }} have a credit loop, which can stop all traffic.

      - alert: WeftSwitchLinksDown
        expr: count by (sm, tier) (weft_link_state{tier!="host"} < 4 unless weft_link_maintenance)
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Links of tier {{ $labels.tier }} that are not Active: {{ $value }}. See weftctl events."

      - alert: WeftProblems
        expr: |
          weft_problems{kind!~"drained|disabled"} > 0
            and on (sm) weft_sm_state{state="master"} == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Problems of the kind {{ $labels.kind }}: {{ $value }}. See weftctl status."

      - alert: WeftSmNeedsAttention
        expr: weft_sm_concerns > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The SM on port {{ $labels.sm }} has a warning in weftctl status.

      - alert: WeftLinksSaturated
        expr: |
          count by (sm, tier) (
            rate(weft_link_transmit_bytes_total{tier!="host"}[15m])
              / ignoring (direction) group_left weft_link_rate_bytes_per_second > 0.9)
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "Senders of tier {{ $labels.tier }} that use over 90% of their link: {{ $value }}. See weftctl congestion."

      - alert: WeftSaOverloaded
        expr: sum by (sm) (rate(weft_dropped_mads_total{reason=~"sa_queue_full|too_old"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The SA of {{ $labels.sm }} drops requests. See weftctl stats.

      - alert: WeftDiskFailing
        expr: weft_unsaved_state_files > 0 or weft_history_failing == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The SM on port {{ $labels.sm }} cannot keep its state or its history. See weftctl status.
