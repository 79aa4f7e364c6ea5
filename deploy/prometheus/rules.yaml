# Alerting rules for rowdrift. docs/deployment.md says how to load them.
#
# - Each links to docs/runbook.md. Set the external label `rowdrift_runbook` to where you publish that page.
# - An alert about a pair carries the pair's own labels, and loses those of the daemon, so that it outlives a failover.
# - A pair that rowdrift has silenced raises none of them.
# - Every selector has job=~".+", which the Helm chart replaces to keep releases apart.
groups:
  - name: rowdrift
    rules:
      - alert: RowdriftSloBreached
        expr: |
          max without (instance, pod) (
            rowdrift_pair_info{job=~".+"}
            * on (job, instance, pair) group_left () (rowdrift_slo_breached{job=~".+"} == 1)
            unless on (job, instance, pair) rowdrift_silenced{job=~".+"} == 1
          )
        for: 5m
        labels:
          severity: '{{ or $labels.severity "critical" }}'
        annotations:
          summary: '{{ $labels.pair }} breaches its SLO'
          description: '{{ $labels.target_connection }}:{{ $labels.target_table }} differs from its source by more than is allowed.'
          runbook_url: '{{ or $externalLabels.rowdrift_runbook "docs/runbook.md" }}#rowdriftslobreached'

      # 5% of a 30-day budget in six hours, and not yet over.
      - alert: RowdriftBudgetBurning
        expr: |
          max without (instance, pod) (
            rowdrift_pair_info{job=~".+"}
            * on (job, instance, pair) group_left () (
              rowdrift_slo_burn_rate{job=~".+", window="6h"} > 6
              and ignoring (window) rowdrift_slo_burn_rate{job=~".+", window="1h"} > 6
            )
            unless on (job, instance, pair) rowdrift_silenced{job=~".+"} == 1
          )
        for: 5m
        labels:
          severity: '{{ or $labels.severity "warning" }}'
        annotations:
          summary: '{{ $labels.pair }} is using up its error budget'
          description: 'Over the last six hours the budget went {{ printf "%.0f" $value }} times as fast as it can last.'
          runbook_url: '{{ or $externalLabels.rowdrift_runbook "docs/runbook.md" }}#rowdriftbudgetburning'

      - alert: RowdriftHardDeletes
        expr: |
          max without (instance, pod) (
            rowdrift_pair_info{job=~".+"}
            * on (job, instance, pair) group_left () (rowdrift_hard_deletes{job=~".+"} > 0)
            unless on (job, instance, pair) rowdrift_silenced{job=~".+"} == 1
          )
        for: 15m
        labels:
          severity: '{{ or $labels.severity "warning" }}'
        annotations:
          summary: '{{ $labels.pair }} has deleted rows that its target still holds'
          description: 'Keys that only {{ $labels.target_connection }}:{{ $labels.target_table }} has: {{ printf "%.0f" $value }}.'
          runbook_url: '{{ or $externalLabels.rowdrift_runbook "docs/runbook.md" }}#rowdriftharddeletes'

      - alert: RowdriftPairStale
        expr: |
          max without (instance, pod) (
            rowdrift_pair_info{job=~".+"}
            * on (job, instance, pair) group_left () (rowdrift_stale{job=~".+"} == 1)
            unless on (job, instance, pair) rowdrift_silenced{job=~".+"} == 1
          )
        for: 5m
        labels:
          severity: '{{ or $labels.severity "warning" }}'
        annotations:
          summary: '{{ $labels.pair }} has no recent result'
          description: Its runs fail or take too long, so its figures may no longer be true.
          runbook_url: '{{ or $externalLabels.rowdrift_runbook "docs/runbook.md" }}#rowdriftpairstale'

      - alert: RowdriftDatabaseStale
        expr: |
          max without (instance, pod) (
            rowdrift_database_info{job=~".+"}
            * on (job, instance, database) group_left () (rowdrift_database_stale{job=~".+"} == 1)
            unless on (job, instance, database) rowdrift_database_silenced{job=~".+"} == 1
          )
        for: 5m
        labels:
          severity: '{{ or $labels.severity "warning" }}'
        annotations:
          summary: 'The tables of {{ $labels.database }} cannot be listed'
          description: A new or missing table would go unseen.
          runbook_url: '{{ or $externalLabels.rowdrift_runbook "docs/runbook.md" }}#rowdriftdatabasestale'

      - alert: RowdriftRowsUnverified
        expr: |
          max without (instance, pod) (
            rowdrift_pair_info{job=~".+"}
            * on (job, instance, pair) group_left () (
              rowdrift_unverified{job=~".+"} == 1 unless rowdrift_slo_breached{job=~".+"} == 1
            )
            unless on (job, instance, pair) rowdrift_silenced{job=~".+"} == 1
          )
        for: 15m
        labels:
          severity: '{{ or $labels.severity "warning" }}'
        annotations:
          summary: '{{ $labels.pair }} has rows that cannot be verified'
          description: They differ at every look, but never hold still for long enough to be shown wrong.
          runbook_url: '{{ or $externalLabels.rowdrift_runbook "docs/runbook.md" }}#rowdriftrowsunverified'

      # A pair with a side that is not followed is verified only as often as it is swept.
      - alert: RowdriftVerificationBehind
        expr: |
          max without (instance, pod) (
            rowdrift_pair_info{job=~".+"}
            * on (job, instance, pair) group_left () (
              time() - rowdrift_verified_up_to_timestamp_seconds{job=~".+"} > 3600
              and on (job, instance, pair) min without (side) (rowdrift_following{job=~".+"}) == 1
            )
            unless on (job, instance, pair) rowdrift_silenced{job=~".+"} == 1
          )
        for: 15m
        labels:
          severity: '{{ or $labels.severity "warning" }}'
        annotations:
          summary: '{{ $labels.pair }} is behind the changes of its tables'
          description: 'The changes of the last {{ $value | humanizeDuration }} have not all been compared.'
          runbook_url: '{{ or $externalLabels.rowdrift_runbook "docs/runbook.md" }}#rowdriftverificationbehind'

      - alert: RowdriftFeedLost
        expr: |
          max without (instance, pod) (
            rowdrift_pair_info{job=~".+"}
            * on (job, instance, pair) group_left () (rowdrift_following_fallback{job=~".+"} == 1)
            unless on (job, instance, pair) rowdrift_silenced{job=~".+"} == 1
          )
        for: 15m
        labels:
          severity: '{{ or $labels.severity "warning" }}'
        annotations:
          summary: '{{ $labels.pair }} cannot follow its changes'
          description: It reads both tables whole at every turn. Its page says why.
          runbook_url: '{{ or $externalLabels.rowdrift_runbook "docs/runbook.md" }}#rowdriftfeedlost'

      - alert: RowdriftWriteHeld
        expr: max without (instance, pod) (rowdrift_wap_held_writes{job=~".+"}) > 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: '{{ $labels.audit }} holds a write that readers do not see'
          description: 'Writes that wait to be approved or discarded: {{ printf "%.0f" $value }}.'
          runbook_url: '{{ or $externalLabels.rowdrift_runbook "docs/runbook.md" }}#rowdriftwriteheld'

      - alert: RowdriftAutoPublishFailing
        expr: |
          sum without (instance, pod, outcome) (increase(rowdrift_wap_auto_publish_turns_total{job=~".+", outcome="error"}[15m])) > 0
          and sum without (instance, pod, outcome) (increase(rowdrift_wap_auto_publish_turns_total{job=~".+", outcome="ok"}[15m])) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.audit }} cannot publish what is staged'
          description: Every turn of its auto_publish in the last 15 minutes has failed.
          runbook_url: '{{ or $externalLabels.rowdrift_runbook "docs/runbook.md" }}#rowdriftautopublishfailing'

      # The first part finds one job of several that is gone. The second holds however long all have been.
      - alert: RowdriftAbsent
        expr: |
          (
            group by (job, namespace) (last_over_time(rowdrift_leader{job=~".+"}[1d]))
            unless on (job, namespace) rowdrift_leader{job=~".+"} == 1
          )
          or on () absent(rowdrift_leader{job=~".+"} == 1)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No rowdrift daemon is comparing
          description: It is down, cannot be scraped or cannot reach its state. Its other alerts resolve, which proves nothing.
          runbook_url: '{{ or $externalLabels.rowdrift_runbook "docs/runbook.md" }}#rowdriftabsent'

      - alert: RowdriftReloadFailed
        expr: rowdrift_config_last_reload_successful{job=~".+"} == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: rowdrift refused its new configuration
          description: It still runs the old one, and may not start again with the new one.
          runbook_url: '{{ or $externalLabels.rowdrift_runbook "docs/runbook.md" }}#rowdriftreloadfailed'

      - alert: RowdriftNotificationsStuck
        expr: |
          rowdrift_notifications_queued{job=~".+"} > 0
          and sum without (outcome) (increase(rowdrift_notifications_total{job=~".+", outcome!="sent"}[10m])) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: 'rowdrift cannot deliver alerts to {{ $labels.receiver }}'
          description: 'Messages that wait: {{ printf "%.0f" $value }}.'
          runbook_url: '{{ or $externalLabels.rowdrift_runbook "docs/runbook.md" }}#rowdriftnotificationsstuck'
