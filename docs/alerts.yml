# Example Prometheus rules. The thresholds are starting points.
groups:
  - name: tickover
    rules:
      - alert: TickoverUnreachable
        expr: up{job="tickover"} == 0 or tickover_store_up == 0
        for: 1m
        labels: { severity: page }
        annotations: { summary: "The API or its store does not answer." }
      - alert: TickoverNotTicking
        # A beat that has never run has no age.
        expr: tickover_workers == 0 or (tickover_workers unless tickover_beat_age_seconds <= 30)
        for: 1m
        labels: { severity: page }
        annotations: { summary: "No worker or no beat is running." }
      - alert: TickoverStalled
        expr: sum(tickover_problems{kind=~"stalled|task_overdue|model_down|model_account|queue_unserved"}) > 0
        for: 2m
        labels: { severity: page }
        annotations: { summary: "Work is not moving. `tickover status` has the cause and the fix." }
      - alert: TickoverWorkerUnfit
        expr: sum(tickover_problems{kind="worker_unfit"}) > 0
        for: 2m
        labels: { severity: ticket }
        annotations: { summary: "A worker has stepped aside. `tickover status` says what it lacks." }
      - alert: TickoverNoProjector
        # Nothing else can tell you this, since it is the projector that sends Tickover's own alerts.
        expr: sum(tickover_problems{kind="no_projector"}) > 0
        for: 2m
        labels: { severity: page }
        annotations: { summary: "No projector is running, so no result or alert is delivered." }
      - alert: TickoverUnhealthy
        expr: tickover_healthy == 0
        for: 15m
        labels: { severity: ticket }
        annotations: { summary: "`tickover status` names a problem." }
      - alert: TickoverBacklog
        expr: tickover_queue_age_seconds > 300
        for: 5m
        labels: { severity: ticket }
        annotations: { summary: "Tasks wait for a slot. Add workers, or raise the agent's concurrency." }
      - alert: TickoverTicksLate
        expr: min_over_time(tickover_tick_lateness_seconds{level="second"}[5m]) > 0.5
        labels: { severity: ticket }
        annotations: { summary: "Ticks are dispatched late. Beat or the workers are away, or they or Redis are short of CPU." }
      - alert: TickoverProjectionBehind
        expr: tickover_projection_lag_events > 10000
        for: 5m
        labels: { severity: ticket }
        annotations: { summary: "The {{ $labels.projection }} projection is behind." }
      - alert: TickoverSinkStuck
        expr: tickover_deliveries_pending > 0 or tickover_deliveries_failed > 0
        for: 30m
        labels: { severity: ticket }
        annotations: { summary: "The sink {{ $labels.sink }} is not taking its deliveries." }
      - alert: TickoverTasksFailing
        expr: increase(tickover_events_total{type="task.failed"}[15m]) > 5
        labels: { severity: ticket }
        annotations: { summary: "Tasks are failing. See `tickover tasks --state failed`." }
      - alert: TickoverSpending
        expr: sum by (agent) (increase(tickover_cost_usd_total[1h])) > 5
        labels: { severity: ticket }
        annotations: { summary: "{{ $labels.agent }} spent over 5 USD in an hour." }
