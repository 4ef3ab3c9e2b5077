# For `promtool test rules`. Samples are a minute apart.
rule_files: [../../deploy/prometheus/alerts.yml]

tests:
  - name: lasting drift on one replica fires, and a passing one does not
    interval: 1m
    input_series:
      - {series: 'howsure_drifted{calibration="lasting", instance="a"}', values: 1x30}
      - {series: 'howsure_drifted{calibration="lasting", instance="b"}', values: 0x30}
      - {series: 'howsure_drifted{calibration="passing", instance="a"}', values: 1x10 0x20}
    alert_rule_test:
      - {alertname: HowsureDrift, eval_time: 10m}
      - alertname: HowsureDrift
        eval_time: 20m
        exp_alerts:
          - exp_labels: {calibration: lasting, severity: warning}
            exp_annotations:
              summary: Questions for lasting are unlike its labelled rows.
              action: Label a random sample of recent questions, evaluate on it, and refit.

  - name: a high or risen share of unsure answers fires, but not a steady one or a few answers
    interval: 1m
    input_series:
      - {series: 'howsure_answers_total{calibration="high", unsure="true"}', values: 0+9x240}
      - {series: 'howsure_answers_total{calibration="high", unsure="false"}', values: 0+1x240}
      - {series: 'howsure_answers_total{calibration="risen", unsure="true"}', values: _x180 0+10x60}
      - {series: 'howsure_answers_total{calibration="risen", unsure="false"}', values: 0+10x240}
      - {series: 'howsure_answers_total{calibration="steady", unsure="true"}', values: 0+10x240}
      - {series: 'howsure_answers_total{calibration="steady", unsure="false"}', values: 0+10x240}
      - {series: 'howsure_answers_total{calibration="few", unsure="true"}', values: 0+1x240}
    alert_rule_test:
      - {alertname: HowsureShareUnsure, eval_time: 15m}
      - alertname: HowsureShareUnsure
        eval_time: 4h
        exp_alerts:
          - exp_labels: {calibration: high, severity: warning}
            exp_annotations:
              summary: high is unsure of 90% of its answers.
              action: &unsure See what unsure_because says, and refit on recent questions or add labels.
          - exp_labels: {calibration: risen, severity: warning}
            exp_annotations: {summary: risen is unsure of 50% of its answers., action: *unsure}

  - name: the first failed refit fires for half an hour, and other jobs do not
    interval: 1m
    input_series:
      - {series: 'howsure_jobs_total{kind="refit", state="failed"}', values: 0x10 1x50}
      - {series: 'howsure_jobs_total{kind="refit", state="cancelled"}', values: 0+1x60}
      - {series: 'howsure_jobs_total{kind="evaluate", state="failed"}', values: 0+1x60}
    alert_rule_test:
      - {alertname: HowsureRefitFailed, eval_time: 10m}
      - {alertname: HowsureRefitFailed, eval_time: 45m}
      - alertname: HowsureRefitFailed
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A refit failed, and the active version is unchanged.
              action: Find job_ended in the log, and read that job's error.

  - name: a replica that stays behind fires, and so does a refused version
    interval: 1m
    input_series:
      - {series: 'howsure_calibration_version{calibration="x", instance="a"}', values: 1x1 2x9 3x9}
      - {series: 'howsure_calibration_version{calibration="x", instance="b"}', values: 1x2 2x18}
      - {series: 'howsure_calibration_refused{calibration="x", instance="a"}', values: 0x10 1x10}
    alert_rule_test:
      - {alertname: HowsureVersionsDiffer, eval_time: 2m}
      - {alertname: HowsureCalibrationRefused, eval_time: 10m}
      - alertname: HowsureVersionsDiffer
        eval_time: 15m
        exp_alerts:
          - exp_labels: {calibration: x, severity: warning}
            exp_annotations:
              summary: Replicas serve different versions of x.
              action: Look for store_lost in the log, and check PostgreSQL.
      - alertname: HowsureCalibrationRefused
        eval_time: 15m
        exp_alerts:
          - exp_labels: {calibration: x, severity: critical}
            exp_annotations:
              summary: Questions for x get errors, as its version cannot be served.
              action: Read its problem in GET /calibrations, and refit or restore the model.

  - name: refused and failed questions fire, but not failed health checks or failovers
    interval: 1m
    input_series:
      - {series: 'howsure_request_seconds_count{route="/ask", status="200"}', values: 0+60x40}
      - {series: 'howsure_request_seconds_count{route="/ask", status="502"}', values: 0+60x20 1200x20}
      - {series: 'howsure_request_seconds_count{route="/readyz", status="503"}', values: 0+60x40}
      - {series: 'howsure_request_seconds_count{route="/choose", status="503"}', values: 0x20 0+30x20}
      - {series: 'howsure_request_seconds_count{route="/ask", status="500"}', values: 0x20 0+10x20}
    alert_rule_test:
      - {alertname: HowsureOverloaded, eval_time: 20m}
      - {alertname: HowsureFailing, eval_time: 20m}
      - alertname: HowsureOverloaded
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: 30% of asking requests are refused with 503.
              action: Add cores, a GPU or a replica on another machine, or send less.
      - alertname: HowsureFailing
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: 10% of asking requests fail with 500.
              action: Look for model_failed and request_failed in the log.

  - name: a restart is quiet, one stuck replica warns, and losing the other too is critical
    interval: 1m
    input_series:
      - {series: 'up{job="howsure", instance="a"}', values: 1 0 1x28}
      - {series: 'howsure_ready{job="howsure", instance="a"}', values: 1 stale 0 1x6 0x20}
      - {series: 'up{job="howsure", instance="b"}', values: 1x20 0x10}
      - {series: 'howsure_ready{job="howsure", instance="b"}', values: 1x20 stale}
    alert_rule_test:
      - {alertname: HowsureReplicaNotServing, eval_time: 7m}
      - {alertname: HowsureDown, eval_time: 20m}
      - alertname: HowsureReplicaNotServing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: howsure, instance: a, severity: warning}
            exp_annotations:
              summary: a is down, still starting or stuck.
              action: Read its log, and restart it.
      - alertname: HowsureDown
        eval_time: 23m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No replica is answering questions.
              action: Read the replicas' logs.
