# promtool test rules deploy/prometheus/rules.test.yaml
rule_files: [rules.yaml]

tests:
  - name: a breach alerts with the pair's labels, outlives a failover, and resolves
    interval: 1m
    external_labels: {rowdrift_runbook: "https://wiki.example.com/runbook"}
    input_series:
      - {series: 'rowdrift_pair_info{job="r",instance="a",pair="orders",team="pay",target_connection="wh",target_table="t"}', values: 1x9 stale}
      - {series: 'rowdrift_slo_breached{job="r",instance="a",pair="orders"}', values: 0 1x8 stale}
      - {series: 'rowdrift_pair_info{job="r",instance="b",pair="orders",team="pay",target_connection="wh",target_table="t"}', values: _x10 1x9}
      - {series: 'rowdrift_slo_breached{job="r",instance="b",pair="orders"}', values: _x10 1x4 0x4}
    alert_rule_test:
      - {alertname: RowdriftSloBreached, eval_time: 5m}
      - &breached
        alertname: RowdriftSloBreached
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: r, pair: orders, team: pay, target_connection: wh, target_table: t, severity: critical}
            exp_annotations:
              summary: orders breaches its SLO
              description: wh:t differs from its source by more than is allowed.
              runbook_url: https://wiki.example.com/runbook#rowdriftslobreached
      - <<: *breached
        eval_time: 11m
      - {alertname: RowdriftSloBreached, eval_time: 15m}

  - name: a silenced pair raises nothing, and alerts five minutes after the silence
    interval: 1m
    input_series:
      - {series: 'rowdrift_pair_info{job="r",instance="a",pair="orders"}', values: 1x30}
      - {series: 'rowdrift_silenced{job="r",instance="a",pair="orders"}', values: 1x19 0x10}
      - {series: 'rowdrift_stale{job="r",instance="a",pair="orders"}', values: 1x30}
      - {series: 'rowdrift_slo_breached{job="r",instance="a",pair="orders"}', values: 1x19 0x10}
      - {series: 'rowdrift_hard_deletes{job="r",instance="a",pair="orders"}', values: 1x30}
      - {series: 'rowdrift_slo_burn_rate{job="r",instance="a",pair="orders",window="6h"}', values: 20x30}
      - {series: 'rowdrift_slo_burn_rate{job="r",instance="a",pair="orders",window="1h"}', values: 20x30}
      - {series: 'rowdrift_pair_info{job="r",instance="a",pair="busy"}', values: 1x30}
      - {series: 'rowdrift_silenced{job="r",instance="a",pair="busy"}', values: 1x30}
      - {series: 'rowdrift_unverified{job="r",instance="a",pair="busy"}', values: 1x30}
    alert_rule_test:
      - {alertname: RowdriftSloBreached, eval_time: 19m}
      - {alertname: RowdriftHardDeletes, eval_time: 19m}
      - {alertname: RowdriftBudgetBurning, eval_time: 19m}
      - {alertname: RowdriftRowsUnverified, eval_time: 19m}
      - {alertname: RowdriftPairStale, eval_time: 24m}
      - alertname: RowdriftPairStale
        eval_time: 25m
        exp_alerts:
          - exp_labels: {job: r, pair: orders, severity: warning}
            exp_annotations:
              summary: orders has no recent result
              description: Its runs fail or take too long, so its figures may no longer be true.
              runbook_url: docs/runbook.md#rowdriftpairstale

  - name: a database that cannot be listed alerts with its labels, unless it is silenced
    interval: 1m
    input_series:
      - {series: 'rowdrift_database_info{job="r",instance="a",database="shop",team="pay"}', values: 1x20}
      - {series: 'rowdrift_database_stale{job="r",instance="a",database="shop"}', values: 0 1x19}
      - {series: 'rowdrift_database_silenced{job="r",instance="a",database="shop"}', values: 0x9 1x10}
    alert_rule_test:
      - {alertname: RowdriftDatabaseStale, eval_time: 5m}
      - alertname: RowdriftDatabaseStale
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: r, database: shop, team: pay, severity: warning}
            exp_annotations:
              summary: The tables of shop cannot be listed
              description: A new or missing table would go unseen.
              runbook_url: docs/runbook.md#rowdriftdatabasestale
      - {alertname: RowdriftDatabaseStale, eval_time: 12m}

  - name: only a burn that is both large and recent alerts
    interval: 1m
    input_series:
      - {series: 'rowdrift_pair_info{job="r",instance="a",pair="burning"}', values: 1x10}
      - {series: 'rowdrift_slo_burn_rate{job="r",instance="a",pair="burning",window="6h"}', values: 20x10}
      - {series: 'rowdrift_slo_burn_rate{job="r",instance="a",pair="burning",window="1h"}', values: 120x10}
      - {series: 'rowdrift_pair_info{job="r",instance="a",pair="over"}', values: 1x10}
      - {series: 'rowdrift_slo_burn_rate{job="r",instance="a",pair="over",window="6h"}', values: 20x10}
      - {series: 'rowdrift_slo_burn_rate{job="r",instance="a",pair="over",window="1h"}', values: 0x10}
      - {series: 'rowdrift_pair_info{job="r",instance="a",pair="brief"}', values: 1x10}
      - {series: 'rowdrift_slo_burn_rate{job="r",instance="a",pair="brief",window="6h"}', values: 3x10}
      - {series: 'rowdrift_slo_burn_rate{job="r",instance="a",pair="brief",window="1h"}', values: 18x10}
    alert_rule_test:
      - alertname: RowdriftBudgetBurning
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: r, pair: burning, severity: warning}
            exp_annotations:
              summary: burning is using up its error budget
              description: Over the last six hours the budget went 20 times as fast as it can last.
              runbook_url: docs/runbook.md#rowdriftbudgetburning

  - name: hard deletes alert while they are open, with the pair's own severity
    interval: 1m
    input_series:
      - {series: 'rowdrift_pair_info{job="r",instance="a",pair="users",severity="page",target_connection="wh",target_table="t"}', values: 1x30}
      - {series: 'rowdrift_hard_deletes{job="r",instance="a",pair="users"}', values: 0 3x19 0x9}
    alert_rule_test:
      - {alertname: RowdriftHardDeletes, eval_time: 15m}
      - alertname: RowdriftHardDeletes
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: r, pair: users, target_connection: wh, target_table: t, severity: page}
            exp_annotations:
              summary: users has deleted rows that its target still holds
              description: "Keys that only wh:t has: 3."
              runbook_url: docs/runbook.md#rowdriftharddeletes
      - {alertname: RowdriftHardDeletes, eval_time: 21m}

  - name: a stale pair alerts
    interval: 1m
    input_series:
      - {series: 'rowdrift_pair_info{job="r",instance="a",pair="orders"}', values: 1x20}
      - {series: 'rowdrift_stale{job="r",instance="a",pair="orders"}', values: 0x9 1x10}
    alert_rule_test:
      - {alertname: RowdriftPairStale, eval_time: 9m}
      - alertname: RowdriftPairStale
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: r, pair: orders, severity: warning}
            exp_annotations:
              summary: orders has no recent result
              description: Its runs fail or take too long, so its figures may no longer be true.
              runbook_url: docs/runbook.md#rowdriftpairstale

  - name: too many unverified rows warn, unless the pair is breached
    interval: 1m
    input_series:
      - {series: 'rowdrift_pair_info{job="r",instance="a",pair="orders"}', values: 1x30}
      - {series: 'rowdrift_unverified{job="r",instance="a",pair="orders"}', values: 1x30}
      - {series: 'rowdrift_slo_breached{job="r",instance="a",pair="orders"}', values: 0x19 1x10}
    alert_rule_test:
      - {alertname: RowdriftRowsUnverified, eval_time: 14m}
      - alertname: RowdriftRowsUnverified
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: r, pair: orders, severity: warning}
            exp_annotations:
              summary: orders has rows that cannot be verified
              description: They differ at every look, but never hold still for long enough to be shown wrong.
              runbook_url: docs/runbook.md#rowdriftrowsunverified
      - {alertname: RowdriftRowsUnverified, eval_time: 21m}

  - name: a job with only a standby left is absent, although another job runs
    interval: 1m
    input_series:
      - {series: 'rowdrift_leader{job="one",instance="a"}', values: 1x9 stale}
      - {series: 'rowdrift_leader{job="one",instance="b"}', values: 0x20}
      - {series: 'rowdrift_leader{job="two",instance="c"}', values: 1x20}
    alert_rule_test:
      - {alertname: RowdriftAbsent, eval_time: 14m}
      - alertname: RowdriftAbsent
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: one, severity: critical}
            exp_annotations: &absent
              summary: No rowdrift daemon is comparing
              description: It is down, cannot be scraped or cannot reach its state. Its other alerts resolve, which proves nothing.
              runbook_url: docs/runbook.md#rowdriftabsent

  - name: the only daemon ends, which is one alert
    interval: 1m
    input_series:
      - {series: 'rowdrift_leader{job="r",instance="a"}', values: 1x9 stale}
    alert_rule_test:
      - alertname: RowdriftAbsent
        eval_time: 20m
        exp_alerts:
          - {exp_labels: {job: r, severity: critical}, exp_annotations: *absent}

  - name: a daemon that was never scraped is absent
    interval: 1m
    alert_rule_test:
      - alertname: RowdriftAbsent
        eval_time: 5m
        exp_alerts:
          - {exp_labels: {severity: critical}, exp_annotations: *absent}

  - name: a refused configuration alerts, and so does a queue whose receiver fails
    interval: 1m
    input_series:
      - {series: 'rowdrift_config_last_reload_successful{job="r",instance="a"}', values: 0x20}
      - {series: 'rowdrift_config_last_reload_successful{job="r",instance="b"}', values: 1x20}
      - {series: 'rowdrift_notifications_queued{job="r",instance="a",receiver="slack"}', values: 2x20}
      - {series: 'rowdrift_notifications_total{job="r",instance="a",receiver="slack",outcome="failed"}', values: 0+1x20}
      - {series: 'rowdrift_notifications_queued{job="r",instance="a",receiver="busy"}', values: 2x20}
      - {series: 'rowdrift_notifications_total{job="r",instance="a",receiver="busy",outcome="failed"}', values: 5x20}
    alert_rule_test:
      - alertname: RowdriftReloadFailed
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: r, instance: a, severity: warning}
            exp_annotations:
              summary: rowdrift refused its new configuration
              description: It still runs the old one, and may not start again with the new one.
              runbook_url: docs/runbook.md#rowdriftreloadfailed
      - alertname: RowdriftNotificationsStuck
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: r, instance: a, receiver: slack, severity: warning}
            exp_annotations:
              summary: rowdrift cannot deliver alerts to slack
              description: "Messages that wait: 2."
              runbook_url: docs/runbook.md#rowdriftnotificationsstuck

  - name: a held write alerts, and so does an audit whose turns all fail
    interval: 1m
    input_series:
      - {series: 'rowdrift_wap_held_writes{job="r",instance="a",audit="plays"}', values: 2x20}
      - {series: 'rowdrift_wap_held_writes{job="r",instance="a",audit="clicks"}', values: 0x20}
      - {series: 'rowdrift_wap_auto_publish_turns_total{job="r",instance="a",audit="plays",outcome="ok"}', values: 0+1x20}
      - {series: 'rowdrift_wap_auto_publish_turns_total{job="r",instance="a",audit="plays",outcome="error"}', values: 0+1x20}
      - {series: 'rowdrift_wap_auto_publish_turns_total{job="r",instance="a",audit="clicks",outcome="ok"}', values: 7x20}
      - {series: 'rowdrift_wap_auto_publish_turns_total{job="r",instance="a",audit="clicks",outcome="error"}', values: 0+1x20}
    alert_rule_test:
      - alertname: RowdriftWriteHeld
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: r, audit: plays, severity: critical}
            exp_annotations:
              summary: plays holds a write that readers do not see
              description: "Writes that wait to be approved or discarded: 2."
              runbook_url: docs/runbook.md#rowdriftwriteheld
      - alertname: RowdriftAutoPublishFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: r, audit: clicks, severity: warning}
            exp_annotations:
              summary: clicks cannot publish what is staged
              description: Every turn of its auto_publish in the last 15 minutes has failed.
              runbook_url: docs/runbook.md#rowdriftautopublishfailing

  - name: a followed pair alerts when it is an hour behind, or has no feed
    interval: 1m
    input_series:
      - {series: 'rowdrift_pair_info{job="r",instance="a",pair="behind"}', values: 1x90}
      - {series: 'rowdrift_following{job="r",instance="a",pair="behind",side="source"}', values: 1x90}
      - {series: 'rowdrift_following{job="r",instance="a",pair="behind",side="target"}', values: 1x90}
      - {series: 'rowdrift_verified_up_to_timestamp_seconds{job="r",instance="a",pair="behind"}', values: 0x84 5000x5}
      - {series: 'rowdrift_pair_info{job="r",instance="a",pair="lost"}', values: 1x90}
      - {series: 'rowdrift_following{job="r",instance="a",pair="lost",side="source"}', values: 0x90}
      - {series: 'rowdrift_following{job="r",instance="a",pair="lost",side="target"}', values: 1x90}
      - {series: 'rowdrift_following_fallback{job="r",instance="a",pair="lost"}', values: 1x90}
      - {series: 'rowdrift_verified_up_to_timestamp_seconds{job="r",instance="a",pair="lost"}', values: 0x90}
    alert_rule_test:
      - {alertname: RowdriftVerificationBehind, eval_time: 70m}
      - alertname: RowdriftVerificationBehind
        eval_time: 80m
        exp_alerts:
          - exp_labels: {job: r, pair: behind, severity: warning}
            exp_annotations:
              summary: behind is behind the changes of its tables
              description: The changes of the last 1h 20m 0s have not all been compared.
              runbook_url: docs/runbook.md#rowdriftverificationbehind
      - {alertname: RowdriftVerificationBehind, eval_time: 86m}
      - {alertname: RowdriftFeedLost, eval_time: 14m}
      - alertname: RowdriftFeedLost
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: r, pair: lost, severity: warning}
            exp_annotations:
              summary: lost cannot follow its changes
              description: It reads both tables whole at every turn. Its page says why.
              runbook_url: docs/runbook.md#rowdriftfeedlost
