# Every server reports the same figures for a pool, so those take `max`; a server's own take `sum`.
groups:
  - name: muster-pools
    rules:
      - alert: MusterQueueStranded
        expr: max by (pool) (muster_stranded_queues) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Tasks in pool {{ $labels.pool }} have no bot that could run them"
          description: "Stranded queues: {{ $value }}. The dashboard names the need that no bot meets."

      - alert: MusterTasksWaitLong
        expr: max by (pool) (muster_oldest_queued_seconds) > 1800
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "A task in pool {{ $labels.pool }} has been queued for {{ $value | humanizeDuration }}"
          description: "The dashboard's Queues view says why each queue waits."

      - alert: MusterPoolLeftPaused
        expr: max by (pool) (muster_pool_paused) == 1 and max by (pool) (muster_tasks{state="queued"}) > 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "Pool {{ $labels.pool }} has been paused for an hour while tasks wait"
          description: "Resume it from the dashboard once its maintenance is over."

      - alert: MusterBotsCoolingOff
        # A broken bot comes back between spells, so look over the longest spell.
        expr: max by (pool) (max_over_time(muster_bots_cooling_off[10m])) > 0
        for: 20m
        labels: { severity: warning }
        annotations:
          summary: "Bots in pool {{ $labels.pool }} keep reporting machine faults"
          description: "Find them under Bots, Cooling off. Repair or drain them."

      - alert: MusterLeasesLost
        expr: max by (pool) (increase(muster_leases_lost_total[15m])) > 5
        labels: { severity: warning }
        annotations:
          summary: "Bots in pool {{ $labels.pool }} vanish in the middle of tasks"
          description: "Look for machines that are preempted, out of memory or cut off."

      - alert: MusterWebhooksFailing
        expr: max by (pool) (muster_webhooks_failing) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The webhook of pool {{ $labels.pool }} is failing"
          description: "The dashboard's overview shows the last error."

      - alert: MusterStoreNearlyFull
        expr: max(muster_store_used_bytes / muster_store_max_bytes) > 0.8
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Redis is {{ $value | humanizePercentage }} full"
          description: "At 90% Muster refuses new tasks for the largest pool. Raise maxmemory, or cancel waiting tasks."

      - alert: MusterTrimmingEarly
        expr: max by (pool, what) (increase(muster_trimmed_total[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "Pool {{ $labels.pool }} loses {{ $labels.what }} early, for want of memory"
          description: "Raise maxmemory, or lower the pool's retention or maxOutputBytes."

      - alert: MusterRecordsSetAside
        expr: max by (pool) (muster_set_aside) > 0
        labels: { severity: critical }
        annotations:
          summary: "Muster has failed on {{ $value }} records of pool {{ $labels.pool }}"
          description: "The log of the pool's leader names them. Delete such a task, and report the fault."

  - name: muster-servers
    rules:
      - alert: MusterServerDown
        expr: up{job="muster"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "Prometheus cannot scrape {{ $labels.instance }}"
          description: "The server is down, or the scrape's token is no longer valid."

      - alert: MusterStoreDown
        expr: muster_store_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} gets no answer from Redis"
          description: "It can neither accept nor hand out tasks. Its log has the cause."

      - alert: MusterRequestsFailing
        expr: |
          sum(rate(muster_http_requests_total{status=~"5.."}[5m]))
            / sum(rate(muster_http_requests_total[5m])) > 0.05
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests to Muster fail"
          description: "Redis may be down or full, or the servers overloaded."

      - alert: MusterTimersLate
        expr: histogram_quantile(0.99, sum by (le) (rate(muster_timer_lateness_seconds_bucket[10m]))) > 2.5
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Timeouts and delays fire {{ $value | humanizeDuration }} late"
          description: "Redis or the servers are short of processor time."
