# Instances a and b are two replicas.
rule_files: [alerts.yaml]
tests:
  - name: a fifth of the starts are slow for an hour, and then none
    interval: 1m
    input_series:
      - {series: 'usher_admission_to_start_seconds_count{instance="a"}', values: 0+50x70}
      - {series: 'usher_admission_to_start_seconds_bucket{instance="a",le="5.0"}', values: 0+50x70}
      - {series: 'usher_admission_to_start_seconds_count{instance="b"}', values: 0+50x70}
      - {series: 'usher_admission_to_start_seconds_bucket{instance="b",le="5.0"}', values: 0+30x60 1850+50x9}
    alert_rule_test:
      - alertname: UsherStartsSlow
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Too many admitted jobs take over 5 s to start, while their quota sits idle.
              runbook: docs/operations.md#usherstartsslow
      - {alertname: UsherStartsSlow, eval_time: 66m}

  - name: a slow burst of five minutes in a good hour
    interval: 1m
    input_series:
      - {series: usher_admission_to_start_seconds_count, values: 0+100x60}
      - {series: 'usher_admission_to_start_seconds_bucket{le="5.0"}', values: 0+100x55 5500x4}
    alert_rule_test:
      - {alertname: UsherStartsSlow, eval_time: 60m}

  - name: the only start of the hour is slow
    interval: 1m
    input_series:
      - {series: usher_admission_to_start_seconds_count, values: 0x56 1x3}
      - {series: 'usher_admission_to_start_seconds_bucket{le="5.0"}', values: 0x60}
    alert_rule_test:
      - {alertname: UsherStartsSlow, eval_time: 60m}

  - name: urgent work ages while bulk work has more time
    interval: 1m
    input_series:
      - {series: 'usher_queue_oldest_seconds{instance="a",stream="urgent"}', values: 0+60x10}
      - {series: 'usher_queue_oldest_seconds{instance="b",stream="urgent"}', values: 0+60x10}
      - {series: 'usher_queue_oldest_seconds{instance="a",stream="bulk"}', values: 0+60x10}
    alert_rule_test:
      - {alertname: UsherQueueAgeing, eval_time: 6m}
      - alertname: UsherQueueAgeing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, stream: urgent}
            exp_annotations:
              summary: Work in the urgent stream has waited for 10m 0s.
              runbook: docs/operations.md#usherqueueageing

  - name: bulk work ages, and two replicas' views of young urgent work are not added up
    interval: 1m
    input_series:
      - {series: 'usher_queue_oldest_seconds{instance="a",stream="urgent"}', values: 40x30}
      - {series: 'usher_queue_oldest_seconds{instance="b",stream="urgent"}', values: 40x30}
      - {series: 'usher_queue_oldest_seconds{instance="a",stream="bulk"}', values: 0+60x30}
    alert_rule_test:
      - alertname: UsherQueueAgeing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, stream: bulk}
            exp_annotations:
              summary: Work in the bulk stream has waited for 30m 0s.
              runbook: docs/operations.md#usherqueueageing

  - name: three Jobs stay stuck, and a RayJob gets free
    interval: 1m
    input_series:
      - {series: 'usher_stuck_owners{instance="a",kind="jobs.batch"}', values: 3x20}
      - {series: 'usher_stuck_owners{instance="b",kind="jobs.batch"}', values: 3x20}
      - {series: 'usher_stuck_owners{instance="a",kind="rayjobs.ray.io"}', values: 1x10 0x9}
    alert_rule_test:
      - {alertname: UsherOwnersStuck, eval_time: 10m}
      - alertname: UsherOwnersStuck
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, kind: jobs.batch}
            exp_annotations:
              summary: Usher keeps failing on 3 of the jobs.batch.
              runbook: docs/operations.md#usherownersstuck

  - name: every Job conflicts
    interval: 1m
    input_series:
      - {series: 'usher_conflicts_total{instance="a",kind="jobs.batch",field="labels"}', values: 0+0.5x20}
      - {series: 'usher_conflicts_total{instance="b",kind="jobs.batch",field="nodeSelector"}', values: 0+0.5x20}
      - {series: 'usher_admission_to_start_seconds_count{kind="jobs.batch"}', values: 0x20}
    alert_rule_test:
      - alertname: UsherConflictSurge
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, kind: jobs.batch}
            exp_annotations:
              summary: Over a tenth of the admitted jobs.batch fail with a SchedulingFailure.
              runbook: docs/operations.md#usherconflictsurge

  - name: conflicts are a small share of a busy kind, and few in a quiet one
    interval: 1m
    input_series:
      - {series: 'usher_conflicts_total{kind="jobs.batch"}', values: 0+2x20}
      - {series: 'usher_admission_to_start_seconds_count{kind="jobs.batch"}', values: 0+100x20}
      - {series: 'usher_conflicts_total{kind="rayjobs.ray.io"}', values: 0x10 3x9}
      - {series: 'usher_admission_to_start_seconds_count{kind="rayjobs.ray.io"}', values: 0x20}
    alert_rule_test:
      - {alertname: UsherConflictSurge, eval_time: 20m}

  - name: one watcher goes, then the other is not ready, and so neither is the worker
    interval: 1m
    input_series:
      - {series: 'usher_ready{instance="a",role="watcher"}', values: 1 stale}
      - {series: 'usher_ready{instance="b",role="watcher"}', values: 1x9 0x10}
      - {series: 'usher_ready{instance="c",role="worker"}', values: 1x9 0x10}
    alert_rule_test:
      - {alertname: UsherNoWatcher, eval_time: 12m}
      - {alertname: UsherNoWorker, eval_time: 20m}
      - alertname: UsherNoWatcher
        eval_time: 13m
        exp_alerts: &no-watcher
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No watcher is ready, so Usher sees no new job, admission or eviction.
              runbook: docs/operations.md#ushernowatcher

  - name: one worker goes, and then the other is not ready
    interval: 1m
    input_series:
      - {series: 'usher_ready{instance="a",role="worker"}', values: 1 stale}
      - {series: 'usher_ready{instance="b",role="worker"}', values: 1x9 0x10}
      - {series: 'usher_ready{instance="c",role="watcher"}', values: 1x20}
    alert_rule_test:
      - {alertname: UsherNoWorker, eval_time: 12m}
      - alertname: UsherNoWorker
        eval_time: 13m
        exp_alerts: &no-worker
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No worker is ready, so no job is queued, started or stopped.
              runbook: docs/operations.md#ushernoworker

  - name: a sound installation hides neither another's lost watchers nor a third's lost workers
    interval: 1m
    input_series:
      - {series: 'usher_ready{namespace="a",app_kubernetes_io_instance="trial",role="watcher"}', values: 1x9}
      - {series: 'usher_ready{namespace="a",app_kubernetes_io_instance="trial",role="worker"}', values: 1x9}
      - {series: 'usher_ready{namespace="a",app_kubernetes_io_instance="usher",role="worker"}', values: 0x9}
      - {series: 'usher_ready{namespace="b",role="watcher"}', values: 1x9}
    alert_rule_test:
      - alertname: UsherNoWatcher
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: a, app_kubernetes_io_instance: usher}
            exp_annotations:
              summary: No watcher is ready, so Usher sees no new job, admission or eviction.
              runbook: docs/operations.md#ushernowatcher
      - alertname: UsherNoWorker
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: b}
            exp_annotations:
              summary: No worker is ready, so no job is queued, started or stopped.
              runbook: docs/operations.md#ushernoworker

  - name: nothing is scraped
    interval: 1m
    alert_rule_test:
      - {alertname: UsherNoWatcher, eval_time: 5m, exp_alerts: *no-watcher}
      - {alertname: UsherNoWorker, eval_time: 5m, exp_alerts: *no-worker}

  - name: Kueue claims one kind for good, and another for the length of a handover
    interval: 1m
    input_series:
      - {series: 'usher_kind_left_to_kueue{instance="a",kind="jobs.batch"}', values: 1x20}
      - {series: 'usher_kind_left_to_kueue{instance="b",kind="jobs.batch"}', values: 1x20}
      - {series: 'usher_kind_left_to_kueue{instance="a",kind="rayjobs.ray.io"}', values: 1x9 0x10}
    alert_rule_test:
      - {alertname: UsherKindLeftToKueue, eval_time: 9m}
      - alertname: UsherKindLeftToKueue
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, kind: jobs.batch}
            exp_annotations:
              summary: Usher does not act on jobs.batch, because Kueue's configuration claims them.
              runbook: docs/operations.md#usherkindlefttokueue

  - name: one namespace stays busy, another has a burst, and a third uses little
    interval: 1m
    input_series:
      - {series: 'usher_namespace_worker_share{instance="a",job_namespace="ml"}', values: 0.5x20}
      - {series: 'usher_namespace_worker_share{instance="b",job_namespace="ml"}', values: 0.5x20}
      - {series: 'usher_namespace_worker_share{instance="a",job_namespace="burst"}', values: 1x10 0.01x9}
      - {series: 'usher_namespace_worker_share{instance="a",job_namespace="small"}', values: 0.15x20}
      - {series: 'usher_namespace_worker_share{instance="b",job_namespace="small"}', values: 0.15x20}
    alert_rule_test:
      - {alertname: UsherNamespaceBusy, eval_time: 10m}
      - alertname: UsherNamespaceBusy
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job_namespace: ml}
            exp_annotations:
              summary: The jobs of ml keep 50% of the workers busy.
              runbook: docs/operations.md#ushernamespacebusy
