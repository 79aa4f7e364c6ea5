# yaml-language-server: $schema=rowdrift.schema.json
# Write-audit-publish: a write to the Iceberg table is checked before its readers see it.
#
#   rowdrift wap run plays -- spark-submit --conf 'spark.wap.id={wap_id}' load_plays.py

# Commands and the daemon share the state, so that a write that a job holds alerts and can be approved.
state: postgres://rowdrift:${WAREHOUSE_PASSWORD}@state.example.com/rowdrift
api_token: ${ROWDRIFT_TOKEN}

connections:
  shop:
    url: postgres://reader:${SHOP_PASSWORD}@db.example.com/shop
  lake:
    # The OAuth2 client `rowdrift`, whose secret is the password.
    url: iceberg+https://rowdrift@catalog.example.com?warehouse=analytics
    password_file: /run/secrets/catalog

audits:
  - name: plays
    table: {connection: lake, table: analytics.plays}
    labels: {team: analytics}
    checks:
      - row_count: {min: 1000, max_change: 20%}
      - not_null: [id, country]
      - unique: [id]
      - freshness: {column: played_at, max_age: 2h}
      - changes: {key: [id], max_dropped: 0%, max_changed: 5%}
      - matches: {connection: shop, table: plays, key: [id], max_difference: 0.01%}
      - {sql: "select * from staged where seconds < 0", name: negative_time, blocking: false}

  # A streaming job stages each batch with a wap.id such as stream-4711, and the daemon publishes it.
  - name: clicks
    table: {connection: lake, table: analytics.clicks}
    auto_publish: {schedule: every 1m, id_prefix: stream-}
    checks:
      - row_count: {min_added: 1}
      - sql: select * from added where user_id is null

alerts:
  - {type: slack, url: "${SLACK_WEBHOOK}"}
