# Prometheus alert rules for hookgate. They expect the scrape job to be named "hookgate".
# A block is the broker doing its job, so no rule counts those that a plugin chose.
groups:
  - name: hookgate
    rules:
      - alert: HookgateDown
        expr: up{job="hookgate"} == 0 or absent(up{job="hookgate"})
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: A broker does not answer. Hosts that have no other block every event.

      - alert: HookgateNotReady
        expr: hookgate_ready == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: A required plugin is down, or the log cannot be written. See `hookgate status`.

      - alert: HookgateDecisionLogFailing
        expr: hookgate_decision_log_failing == 1
        labels: { severity: critical }
        annotations:
          summary: The decision log cannot be written, so every event is blocked.

      - alert: HookgateStoreFailing
        expr: hookgate_store_failing == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: The store cannot answer, so handlers that use it fail. See `hookgate status`.

      - alert: HookgateBlockingOnFailures
        expr: |
          sum without (outcome, failure) (rate(hookgate_decisions_total{failure!=""}[5m]))
            / sum without (outcome, failure) (rate(hookgate_decisions_total[5m])) > 0.01
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Over 1% of {{ $labels.hook }} events are blocked by failures, not by policy.

      - alert: HookgatePluginDown
        expr: sum without (state) (hookgate_plugin_state{state=~"absent|unresponsive|crash_loop"}) > 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: Plugin {{ $labels.plugin }} is not answering.

      - alert: HookgatePluginDisabled
        expr: sum without (state) (hookgate_plugin_state{state="disabled"}) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: Plugin {{ $labels.plugin }} is still disabled, and guards nothing.

      # With on_failure = "skip" nothing is blocked, so only this rule shows that events go unchecked.
      - alert: HookgatePluginFailing
        expr: |
          sum without (kind) (rate(hookgate_plugin_failures_total[5m]))
            / sum without (result) (rate(hookgate_plugin_calls_total[5m])) > 0.05
            unless hookgate_plugin_shadow == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Over 5% of calls to plugin {{ $labels.plugin }} fail.

      - alert: HookgatePluginRestarting
        expr: increase(hookgate_plugin_restarts_total[15m]) >= 3
        labels: { severity: warning }
        annotations:
          summary: Plugin {{ $labels.plugin }} keeps being restarted.

      - alert: HookgatePluginSlow
        expr: |
          histogram_quantile(0.99, rate(hookgate_plugin_call_seconds_bucket[5m])) > 1
            unless hookgate_plugin_shadow == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Plugin {{ $labels.plugin }} takes over 1 s at the 99th percentile.

      - alert: HookgateQueueFilling
        expr: |
          hookgate_queue_calls / hookgate_queue_calls_limit > 0.8
            or hookgate_queue_bytes / hookgate_queue_bytes_limit > 0.8
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: The {{ $labels.queue }} queue of plugin {{ $labels.plugin }} is over 80% full.

      - alert: HookgateObserverDropping
        expr: increase(hookgate_observer_drops_total[5m]) > 0
        labels: { severity: warning }
        annotations:
          summary: The observers of plugin {{ $labels.plugin }} are missing decisions.
