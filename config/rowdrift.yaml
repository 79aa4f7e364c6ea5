# yaml-language-server: $schema=rowdrift.schema.json
# A PostgreSQL table copied to MySQL. docs/configuration.md describes every key.
#
#   rowdrift validate -c rowdrift.yaml --connect
#   rowdrift run -c rowdrift.yaml

listen: 127.0.0.1:9757
state: sqlite://rowdrift.db

connections:
  shop:
    url: postgres://reader@db.example.com/shop?sslmode=verify-full
    password: ${SHOP_PASSWORD}
    statement_timeout: 60s
    max_load: 50%                 # each connection rests as long as it works
  warehouse:
    url: mysql://reader@warehouse.example.com/shop
    password: ${WAREHOUSE_PASSWORD}

defaults:
  min_age: 5m                     # the lag that the pipeline is allowed
  labels: {team: payments}

pairs:
  # A small table is compared whole.
  - name: customers
    source: {connection: shop, table: customers}
    target: {connection: warehouse, table: customers}
    schedule: every 15m

  # A large one has its recent rows compared often, and the rest seldom.
  - name: orders
    source: {connection: shop, table: public.orders}
    target: {connection: warehouse, table: orders, where: not _deleted}
    update_column: updated_at
    max_age: 1d
    schedule: "*/5 * * * *"
    key_sweep: every 1h           # all keys: finds old rows that were deleted
    sweep: "0 3 * * *"            # all rows and columns
    timezone: Europe/Amsterdam
    slo:
      max_difference: 0.01%
      max_hard_deletes: 0
      for: 10m

alerts:
  - type: slack
    url: ${SLACK_WEBHOOK}
    match: {team: payments}
  - type: pagerduty
    routing_key: ${PD_KEY}
    match: {severity: critical}
