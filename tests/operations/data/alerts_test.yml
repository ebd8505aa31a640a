# For `promtool test rules`. Each rule fires for a sick series, and not for the well one beside it.
rule_files: [../../../deploy/alerts.yml]
tests:
  - name: a broker that was never scraped
    interval: 1m
    alert_rule_test:
      - alertname: HookgateDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: critical, job: hookgate }
            exp_annotations: &down
              summary: A broker does not answer. Hosts that have no other block every event.

  - name: brokers
    interval: 1m
    input_series:
      - { series: 'up{job="hookgate",instance="sick"}', values: 0+0x20 }
      - { series: 'up{job="hookgate",instance="well"}', values: 1+0x20 }
      - { series: 'hookgate_ready{instance="sick"}', values: 0+0x20 }
      - { series: 'hookgate_ready{instance="well"}', values: 1+0x9 0 1+0x9 }
      - { series: 'hookgate_decision_log_failing{instance="sick"}', values: 1+0x20 }
      - { series: 'hookgate_decision_log_failing{instance="well"}', values: 0+0x20 }
      - { series: 'hookgate_store_failing{instance="sick"}', values: 1+0x20 }
      - { series: 'hookgate_store_failing{instance="well"}', values: 0+0x9 1 0+0x9 }
      - { series: 'hookgate_decisions_total{hook="sick",outcome="pass"}', values: 0+100x20 }
      - { series: 'hookgate_decisions_total{hook="sick",outcome="block",failure="timeout"}', values: 0+2x20 }
      - { series: 'hookgate_decisions_total{hook="well",outcome="block"}', values: 0+100x20 }
      - { series: 'hookgate_decisions_total{hook="well",outcome="block",failure="timeout"}', values: 0+0x20 }
    alert_rule_test:
      - alertname: HookgateDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical, job: hookgate, instance: sick }
            exp_annotations: *down
      - alertname: HookgateNotReady
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical, instance: sick }
            exp_annotations:
              summary: A required plugin is down, or the log cannot be written. See `hookgate status`.
      - alertname: HookgateDecisionLogFailing
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical, instance: sick }
            exp_annotations:
              summary: The decision log cannot be written, so every event is blocked.
      - alertname: HookgateStoreFailing
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical, instance: sick }
            exp_annotations:
              summary: The store cannot answer, so handlers that use it fail. See `hookgate status`.
      - alertname: HookgateBlockingOnFailures
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical, hook: sick }
            exp_annotations:
              summary: Over 1% of sick events are blocked by failures, not by policy.

  - name: plugins
    interval: 1m
    input_series:
      - { series: 'hookgate_plugin_state{plugin="sick",state="absent"}', values: 1 0 1 0 1 0 1 }
      - { series: 'hookgate_plugin_state{plugin="sick",state="crash_loop"}', values: 0 1 0 1 0 1 0 }
      - { series: 'hookgate_plugin_state{plugin="well",state="absent"}', values: 0+0x40 }
      - { series: 'hookgate_plugin_state{plugin="well",state="disabled"}', values: 0+0x40 }
      - { series: 'hookgate_plugin_state{plugin="off",state="disabled"}', values: 1+0x40 }
      - { series: 'hookgate_plugin_shadow{plugin="sick"}', values: 0+0x20 }
      - { series: 'hookgate_plugin_shadow{plugin="shadow"}', values: 1+0x20 }
      - { series: 'hookgate_plugin_calls_total{plugin="sick",result="failed"}', values: 0+10x20 }
      - { series: 'hookgate_plugin_failures_total{plugin="sick",kind="error"}', values: 0+10x20 }
      - { series: 'hookgate_plugin_calls_total{plugin="shadow",result="failed"}', values: 0+10x20 }
      - { series: 'hookgate_plugin_failures_total{plugin="shadow",kind="error"}', values: 0+10x20 }
      - { series: 'hookgate_plugin_calls_total{plugin="well",result="block"}', values: 0+100x20 }
      - { series: 'hookgate_plugin_failures_total{plugin="well",kind="error"}', values: 0+1x20 }
      - { series: 'hookgate_plugin_restarts_total{plugin="sick"}', values: 0+1x20 }
      - { series: 'hookgate_plugin_restarts_total{plugin="well"}', values: 7+0x10 8+0x10 }
      - { series: 'hookgate_plugin_call_seconds_bucket{plugin="sick",le="1"}', values: 0+9x20 }
      - { series: 'hookgate_plugin_call_seconds_bucket{plugin="sick",le="5"}', values: 0+10x20 }
      - { series: 'hookgate_plugin_call_seconds_bucket{plugin="sick",le="+Inf"}', values: 0+10x20 }
      - { series: 'hookgate_plugin_call_seconds_bucket{plugin="well",le="1"}', values: 0+10x20 }
      - { series: 'hookgate_plugin_call_seconds_bucket{plugin="well",le="+Inf"}', values: 0+10x20 }
      - { series: 'hookgate_queue_calls{plugin="sick",queue="deciding"}', values: 90+0x20 }
      - { series: 'hookgate_queue_calls_limit{plugin="sick",queue="deciding"}', values: 100+0x20 }
      - { series: 'hookgate_queue_bytes{plugin="sick",queue="observing"}', values: 90+0x20 }
      - { series: 'hookgate_queue_bytes_limit{plugin="sick",queue="observing"}', values: 100+0x20 }
      - { series: 'hookgate_queue_calls{plugin="well",queue="deciding"}', values: 50+0x20 }
      - { series: 'hookgate_queue_calls_limit{plugin="well",queue="deciding"}', values: 100+0x20 }
      - { series: 'hookgate_observer_drops_total{plugin="sick"}', values: 0+0x18 1 1 }
      - { series: 'hookgate_observer_drops_total{plugin="well"}', values: 5+0x20 }
    alert_rule_test:
      - alertname: HookgatePluginDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: &sick { severity: warning, plugin: sick }
            exp_annotations: { summary: Plugin sick is not answering. }
      - alertname: HookgatePluginDisabled
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning, plugin: "off" }
            exp_annotations: { summary: "Plugin off is still disabled, and guards nothing." }
      - alertname: HookgatePluginFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: *sick
            exp_annotations: { summary: Over 5% of calls to plugin sick fail. }
      - alertname: HookgatePluginRestarting
        eval_time: 20m
        exp_alerts:
          - exp_labels: *sick
            exp_annotations: { summary: Plugin sick keeps being restarted. }
      - alertname: HookgatePluginSlow
        eval_time: 20m
        exp_alerts:
          - exp_labels: *sick
            exp_annotations: { summary: Plugin sick takes over 1 s at the 99th percentile. }
      - alertname: HookgateQueueFilling
        eval_time: 20m
        exp_alerts:
          - exp_labels: { <<: *sick, queue: deciding }
            exp_annotations: { summary: The deciding queue of plugin sick is over 80% full. }
          - exp_labels: { <<: *sick, queue: observing }
            exp_annotations: { summary: The observing queue of plugin sick is over 80% full. }
      - alertname: HookgateObserverDropping
        eval_time: 20m
        exp_alerts:
          - exp_labels: *sick
            exp_annotations: { summary: The observers of plugin sick are missing decisions. }
