# Prometheus rules. `promtool test rules grafana/alerts.test.yaml` runs their cases.
# Every watcher and worker exports the same queue, stuck-owner and namespace gauges, so those take max, never sum.
groups:
  - name: usher
    rules:
      # The objective is 99% of starts within 5 s. At 14.4 times that 1%, an hour burns 2% of a month's budget.
      # The short window ends the alert soon after the cause; the count keeps one slow start from paging.
      - alert: UsherStartsSlow
        expr: |
          1 - sum(rate(usher_admission_to_start_seconds_bucket{le=~"5|5.0"}[1h]))
            / sum(rate(usher_admission_to_start_seconds_count[1h])) > 14.4 * 0.01
          and
          1 - sum(rate(usher_admission_to_start_seconds_bucket{le=~"5|5.0"}[5m]))
            / sum(rate(usher_admission_to_start_seconds_count[5m])) > 14.4 * 0.01
          and
          sum(increase(usher_admission_to_start_seconds_count[1h]))
            - sum(increase(usher_admission_to_start_seconds_bucket{le=~"5|5.0"}[1h])) >= 10
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: Too many admitted jobs take over 5 s to start, while their quota sits idle.
          runbook: docs/operations.md#usherstartsslow

      - alert: UsherQueueAgeing
        expr: |
          max by (stream) (usher_queue_oldest_seconds{stream="urgent"}) > 60
          or
          max by (stream) (usher_queue_oldest_seconds{stream!="urgent"}) > 900
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Work in the {{ $labels.stream }} stream has waited for {{ $value | humanizeDuration }}.
          runbook: docs/operations.md#usherqueueageing

      - alert: UsherOwnersStuck
        expr: max by (kind) (usher_stuck_owners) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Usher keeps failing on {{ $value }} of the {{ $labels.kind }}.
          runbook: docs/operations.md#usherownersstuck

      # Bulk passes and retries each have a quarter as many slots as urgent ones, so a flood of either counts too.
      - alert: UsherNamespaceBusy
        expr: max by (job_namespace) (usher_namespace_worker_share) > 0.2
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The jobs of {{ $labels.job_namespace }} keep {{ $value | humanizePercentage }} of the workers busy.
          runbook: docs/operations.md#ushernamespacebusy

      # One conflict is its user's to mend. Many, and a tenth of a kind's admissions, point to a flavor or a check.
      - alert: UsherConflictSurge
        expr: |
          sum by (kind) (increase(usher_conflicts_total[15m])) >= 10
          and
          9 * sum by (kind) (increase(usher_conflicts_total[15m]))
            > sum by (kind) (increase(usher_admission_to_start_seconds_count[15m]))
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: Over a tenth of the admitted {{ $labels.kind }} fail with a SchedulingFailure.
          runbook: docs/operations.md#usherconflictsurge

      # These two go by installation, so that a second one, such as a dry run, hides no loss in the first.
      - alert: UsherNoWatcher
        expr: |
          group by (namespace, app_kubernetes_io_instance) (usher_ready)
          unless on (namespace, app_kubernetes_io_instance) usher_ready{role="watcher"} == 1
          or absent(usher_ready)
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: No watcher is ready, so Usher sees no new job, admission or eviction.
          runbook: docs/operations.md#ushernowatcher

      # Workers that are up are not ready without a watcher, and that has the alert above.
      - alert: UsherNoWorker
        expr: |
          group by (namespace, app_kubernetes_io_instance) (usher_ready)
          unless on (namespace, app_kubernetes_io_instance) (
            usher_ready{role="worker"} == 1
            or usher_ready{role="worker"} unless on (namespace, app_kubernetes_io_instance) usher_ready{role="watcher"} == 1
          )
          or absent(usher_ready)
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: No worker is ready, so no job is queued, started or stopped.
          runbook: docs/operations.md#ushernoworker

      # Long enough for a handover in either direction.
      - alert: UsherKindLeftToKueue
        expr: max by (kind) (usher_kind_left_to_kueue) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Usher does not act on {{ $labels.kind }}, because Kueue's configuration claims them.
          runbook: docs/operations.md#usherkindlefttokueue
