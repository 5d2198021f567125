# Prometheus rules for kurz, as one process or as three services. docs/running/operations.md is the runbook.
#
# No scrape job is named. Deployments are told apart by the labels "cluster" and "namespace", and either may
# be missing. Scrape and evaluate at least once a minute.
groups:
  # Two objectives: 99.99% of the edge's answers are not 503, and 99% take at most 50 ms. A burn rate of 1
  # spends exactly what the objective allows.
  - name: kurz.objectives
    rules:
      - record: kurz:answers:rate5m
        expr: sum by (cluster, namespace) (rate(kurz_edge_responses_total[5m]))

      # A prefetch of a link with a click limit gets 503 by design.
      - record: kurz:bad_answers:rate5m
        labels: {objective: availability}
        expr: |
          clamp_min(
              sum by (cluster, namespace) (rate(kurz_edge_responses_total{status="503"}[5m]))
            - sum by (cluster, namespace) (rate(kurz_edge_prefetches_declined_total[5m])), 0)

      # Hits in the edge's own cache take microseconds and are not timed, so only a miss can be slow.
      - record: kurz:bad_answers:rate5m
        labels: {objective: latency}
        expr: |
          clamp_min(
              sum by (cluster, namespace) (rate(kurz_edge_miss_duration_seconds_count[5m]))
            - sum by (cluster, namespace) (rate(kurz_edge_miss_duration_seconds_bucket{le="0.05"}[5m])), 0)

      # On a quiet site one bad answer is a high burn rate, so the alerts also require ten of them.
      - record: kurz:bad_answers:increase6h
        labels: {objective: availability}
        expr: |
          sum by (cluster, namespace) (increase(kurz_edge_responses_total{status="503"}[6h]))
          - sum by (cluster, namespace) (increase(kurz_edge_prefetches_declined_total[6h]))
      - record: kurz:bad_answers:increase6h
        labels: {objective: latency}
        expr: |
          sum by (cluster, namespace) (increase(kurz_edge_miss_duration_seconds_count[6h]))
          - sum by (cluster, namespace) (increase(kurz_edge_miss_duration_seconds_bucket{le="0.05"}[6h]))

      # The rate of answers at which the objective would allow this many bad ones.
      - record: kurz:answers_needed:rate5m
        expr: |
          kurz:bad_answers:rate5m{objective="availability"} / 0.0001
          or kurz:bad_answers:rate5m{objective="latency"} / 0.01

      # Sums are divided, so that a busy minute weighs more than a quiet one. Without traffic there is no burn rate.
      - record: kurz:burn_rate:5m
        expr: kurz:answers_needed:rate5m / ignoring (objective) group_left () (kurz:answers:rate5m > 0)
      - record: kurz:burn_rate:30m
        expr: sum_over_time(kurz:answers_needed:rate5m[30m]) / ignoring (objective) group_left () (sum_over_time(kurz:answers:rate5m[30m]) > 0)
      - record: kurz:burn_rate:1h
        expr: sum_over_time(kurz:answers_needed:rate5m[1h]) / ignoring (objective) group_left () (sum_over_time(kurz:answers:rate5m[1h]) > 0)
      - record: kurz:burn_rate:6h
        expr: sum_over_time(kurz:answers_needed:rate5m[6h]) / ignoring (objective) group_left () (sum_over_time(kurz:answers:rate5m[6h]) > 0)
      - record: kurz:burn_rate:3d
        expr: sum_over_time(kurz:answers_needed:rate5m[3d]) / ignoring (objective) group_left () (sum_over_time(kurz:answers:rate5m[3d]) > 0)

      # The long window shows that a problem matters, and the short one that it continues. These alerts are in the
      # same group as the rules that they read, so that they see the values of the same evaluation.
      - alert: KurzRedirectErrors
        expr: |
          (
            kurz:burn_rate:1h > 14.4 and kurz:burn_rate:5m > 14.4
            or kurz:burn_rate:6h > 6 and kurz:burn_rate:30m > 6
          ) and kurz:bad_answers:increase6h{objective="availability"} >= 10
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Redirects fail far more often than 99.99% allows."
          runbook: docs/running/operations.md#redirect-alerts

      - alert: KurzRedirectErrorBudget
        expr: |
          kurz:burn_rate:3d > 1 and kurz:burn_rate:6h > 1
          and kurz:bad_answers:increase6h{objective="availability"} >= 10
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Redirects have failed more often than 99.99% allows, for hours."
          runbook: docs/running/operations.md#redirect-alerts

      - alert: KurzSlowRedirects
        expr: |
          (
            kurz:burn_rate:1h > 14.4 and kurz:burn_rate:5m > 14.4
            or kurz:burn_rate:6h > 6 and kurz:burn_rate:30m > 6
          ) and kurz:bad_answers:increase6h{objective="latency"} >= 10
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Far more than 1% of redirects take over 50 ms."
          runbook: docs/running/operations.md#redirect-alerts

      - alert: KurzSlowRedirectBudget
        expr: |
          kurz:burn_rate:3d > 1 and kurz:burn_rate:6h > 1
          and kurz:bad_answers:increase6h{objective="latency"} >= 10
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "More than 1% of redirects have taken over 50 ms, for hours."
          runbook: docs/running/operations.md#redirect-alerts

  - name: kurz.redirects
    rules:
      - alert: KurzSlowMisses
        expr: |
          histogram_quantile(0.99, sum by (cluster, namespace, le) (rate(kurz_edge_miss_duration_seconds_bucket[5m]))) > 0.25
          and sum by (cluster, namespace) (rate(kurz_edge_miss_duration_seconds_count[5m])) >= 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The 99th percentile of cache misses is over 250 ms."
          runbook: docs/running/operations.md#redirect-alerts

      # Only links that exist count, so a scanner does not lower it. A quiet site's low hit rate costs nothing.
      - alert: KurzHitRateLow
        expr: |
          sum by (cluster, namespace) (rate(kurz_cache_lookups_total{result="hit", tier!="store"}[10m]))
            / (sum by (cluster, namespace) (rate(kurz_cache_lookups_total{result="hit"}[10m])) >= 100) < 0.6
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The caches hold under 60% of the links that are asked for."
          runbook: docs/running/operations.md#redirect-alerts

  - name: kurz.stores
    rules:
      - alert: KurzBreakerOpen
        expr: max by (cluster, namespace, name) (kurz_breaker_open) == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The breaker in front of {{ $labels.name }} is open."
          runbook: docs/running/operations.md#store-alerts

      # Here and below, a window shorter than "for" keeps a single blip from firing.
      - alert: KurzFallbackReads
        expr: sum by (cluster, namespace) (rate(kurz_store_fallback_reads_total[3m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Edges read links from another region's replica."
          runbook: docs/running/operations.md#store-alerts

      - alert: KurzCutOff
        expr: max by (cluster, namespace) (kurz_store_cut_off) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The global tables answer no writes or consistent reads in this region."
          runbook: docs/running/operations.md#store-alerts

      - alert: KurzRegionUnhealthy
        expr: min by (cluster, namespace) (kurz_edge_region_healthy) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "An edge can't read the links that it has not cached."
          runbook: docs/running/operations.md#store-alerts

      - alert: KurzStoreThrottled
        expr: sum by (cluster, namespace, aws_service, operation) (rate(kurz_aws_requests_total{outcome="throttled"}[3m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.aws_service }} throttles {{ $labels.operation }}."
          runbook: docs/running/operations.md#store-alerts

      # Even with 300 billion links, only 5 random codes in a million collide by chance.
      - alert: KurzCodeCollisions
        expr: |
          (sum by (cluster, namespace) (increase(kurz_create_code_collisions_total[1h])) >= 10)
            > 0.001 * sum by (cluster, namespace) (increase(kurz_create_events_total{outcome="recorded"}[1h]))
        labels: {severity: warning}
        annotations:
          summary: "Generated codes are taken far more often than chance explains."
          runbook: docs/running/operations.md#store-alerts

  - name: kurz.disks
    rules:
      - alert: KurzStoreDamaged
        expr: max by (cluster, namespace) (kurz_store_damaged_files) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "A file of the embedded store is damaged, and some records can't be read."
          runbook: docs/running/operations.md#disk-and-backup-alerts

      - alert: KurzDiskFull
        expr: max by (cluster, namespace) (kurz_store_disk_full) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The disk is nearly full, so writes are refused."
          runbook: docs/running/operations.md#disk-and-backup-alerts

      - alert: KurzBackupFailed
        expr: sum by (cluster, namespace) (increase(kurz_backup_failures_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A scheduled backup failed."
          runbook: docs/running/operations.md#disk-and-backup-alerts

      - alert: KurzBackupOverdue
        expr: min by (cluster, namespace) (kurz_backup_age_seconds / kurz_backup_interval_seconds) > 2
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "The newest scheduled backup is over two intervals old."
          runbook: docs/running/operations.md#disk-and-backup-alerts

  - name: kurz.changes
    rules:
      - alert: KurzFeedStale
        expr: min by (cluster, namespace) (kurz_cache_feed_current) == 0 or min by (cluster, namespace) (kurz_create_relay_current) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The change feed lags or has a gap, so edits take up to 30 seconds."
          runbook: docs/running/operations.md#change-alerts

      - alert: KurzEventsBehind
        expr: sum by (cluster, namespace) (kurz_changes_unrecorded) > 1000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Over 1,000 changes wait for their audit rows and webhooks."
          runbook: docs/running/operations.md#change-alerts

      - alert: KurzErasureStuck
        expr: max by (cluster, namespace) (kurz_create_oldest_erasure_seconds) > 6 * 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "An erasure has not finished within 6 hours."
          runbook: docs/running/operations.md#change-alerts

      - alert: KurzEventsLost
        expr: |
          sum by (cluster, namespace) (increase(kurz_changes_gaps_total[15m])) > 0
          or sum by (cluster, namespace) (increase(kurz_create_events_total{outcome="lost"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Some changes will have no audit row or webhook."
          runbook: docs/running/operations.md#change-alerts

      - alert: KurzDeliveriesGivenUp
        expr: sum by (cluster, namespace, kind) (increase(kurz_create_deliveries_total{outcome="given_up"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A {{ $labels.kind }} job was given up."
          runbook: docs/running/operations.md#change-alerts

  - name: kurz.clicks
    rules:
      - alert: KurzClicksSpilling
        expr: max by (cluster, namespace) (kurz_stream_spill_bytes) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Clicks wait on the edges' disks for Kinesis."
          runbook: docs/running/operations.md#click-alerts

      - alert: KurzClicksDropped
        expr: sum by (cluster, namespace, reason) (increase(kurz_clicks_dropped_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Clicks were dropped: {{ $labels.reason }}."
          runbook: docs/running/operations.md#click-alerts

      - alert: KurzClicksUnreadable
        expr: sum by (cluster, namespace) (increase(kurz_stream_bad_records_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Records of clicks could not be read, and were set aside."
          runbook: docs/running/operations.md#click-alerts

      - alert: KurzCountingLags
        expr: max by (cluster, namespace) (kurz_stream_lag_seconds) > 120 or sum by (cluster, namespace) (kurz_stream_shards_held) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Counting is over 2 minutes behind the clicks, or reads no shard."
          runbook: docs/running/operations.md#click-alerts

      - alert: KurzRegionMissing
        expr: sum by (cluster, namespace, peer) (rate(kurz_analytics_peer_failures_total[3m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Stats lack the clicks of {{ $labels.peer }}."
          runbook: docs/running/operations.md#click-alerts

      - alert: KurzArchiveFailing
        expr: sum by (cluster, namespace) (rate(kurz_archive_failures_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The click archive can't be written."
          runbook: docs/running/operations.md#click-alerts

      - alert: KurzArchiveDropped
        expr: sum by (cluster, namespace) (increase(kurz_archive_dropped_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Clicks were permanently left out of the archive."
          runbook: docs/running/operations.md#click-alerts

  - name: kurz.api
    rules:
      # Other programs export this metric too. REST and the console go through it.
      - alert: KurzAPIErrors
        expr: |
          (sum by (cluster, namespace) (increase(rpc_server_call_duration_seconds_count{
            rpc_method=~"kurz[.]v1[.].+", rpc_response_status_code=~"UNAVAILABLE|INTERNAL|DATA_LOSS"}[5m])) >= 5)
            > 0.01 * sum by (cluster, namespace) (increase(rpc_server_call_duration_seconds_count{rpc_method=~"kurz[.]v1[.].+"}[5m]))
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Over 1% of API calls fail."
          runbook: docs/running/operations.md#api-alerts

      - alert: KurzShedding
        expr: sum by (cluster, namespace, class) (rate(kurz_calls_shed_total{class!="imports"}[3m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Calls are shed: {{ $labels.class }}."
          runbook: docs/running/operations.md#api-alerts

      - alert: KurzCreateCapReached
        expr: sum by (cluster, namespace) (increase(kurz_limits_refused_total{limit="create-rate"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Creates were refused at the region's cap."
          runbook: docs/running/operations.md#api-alerts

      - alert: KurzConnectionsFull
        expr: sum by (cluster, namespace, port) (increase(kurz_api_connections_dropped_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.port }} port was full, and closed connections."
          runbook: docs/running/operations.md#api-alerts

  - name: kurz.processes
    rules:
      # A target counts as kurz if it exported kurz_build_info within a day. The alert then keeps firing while the target is down.
      - alert: KurzInstanceDown
        expr: |
          max by (cluster, namespace, job, instance) (up) == 0
          and on (cluster, namespace, job, instance)
            (max_over_time(kurz_build_info[1d]) or ALERTS{alertname="KurzInstanceDown"})
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes."
          runbook: docs/running/operations.md#process-alerts

      # This also sees targets that have left service discovery, which have no "up".
      - alert: KurzServiceDown
        expr: |
          group by (cluster, namespace, program) (max_over_time(kurz_build_info[1d]))
          unless group by (cluster, namespace, program) (kurz_build_info)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No instance of {{ $labels.program }} is up."
          runbook: docs/running/operations.md#process-alerts

      - alert: KurzPanic
        expr: sum by (cluster, namespace, place) (increase(kurz_panics_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A request failed with a panic: {{ $labels.place }}."
          runbook: docs/running/operations.md#process-alerts

      # The gauge is 0 while an edge has no certificate.
      - alert: KurzCertificateExpiring
        expr: min by (cluster, namespace) (kurz_edge_certificate_expiry_timestamp_seconds > 0) - time() < 14 * 86400
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A certificate of the edge expires within 14 days."
          runbook: docs/running/operations.md#process-alerts

      - alert: KurzNotScraped
        expr: absent(kurz_build_info)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Prometheus gets metrics from no kurz process."
          runbook: docs/running/operations.md#process-alerts
