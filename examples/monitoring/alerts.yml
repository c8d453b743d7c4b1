groups:
  - name: berth
    rules:
      - alert: BerthDown
        expr: up{job="berth"} == 0
        for: 5m
        annotations:
          summary: Berth does not answer. Run berth doctor.
      - alert: BerthAdmissionHalted
        expr: berth_admission_halted == 1
        for: 15m
        annotations:
          summary: Admission is paused, or its Configuration is broken.
      - alert: BerthWorkerUnreachable
        expr: berth_cluster_reachable == 0
        for: 5m
        annotations:
          summary: Berth cannot reach {{ $labels.cluster }}.
      - alert: BerthHistoryUnreachable
        expr: berth_history_reachable == 0
        for: 15m
        annotations:
          summary: The history table does not answer, so runs pile up on the manager.
      - alert: BerthQueueInactive
        expr: kueue_cluster_queue_status{status="pending"} == 1
        for: 15m
        annotations:
          summary: ClusterQueue {{ $labels.cluster_queue }} admits nothing.
      - alert: BerthLongWait
        expr: berth_longest_wait_seconds > 6 * 3600
        for: 15m
        annotations:
          summary: A job has waited over six hours in {{ $labels.cluster_queue }}.
      - alert: BerthBudgetUsedUp
        expr: berth_budget_balance <= 0
        for: 15m
        annotations:
          summary: Budget {{ $labels.budget }} has no {{ $labels.resource }} left.
