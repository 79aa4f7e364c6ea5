# yaml-language-server: $schema=rowdrift.schema.json
# A PostgreSQL primary and its logical replica. Lag is allowed; any older difference is a breach.

connections:
  primary:
    url: postgres://reader@primary.example.com/shop?sslmode=verify-full
    password: ${SHOP_PASSWORD}
    max_connections: 2
    max_load: 25%                 # it serves customers too
    statement_timeout: 30s
  replica:
    url: postgres://reader@replica.example.com/shop?sslmode=verify-full
    password: ${SHOP_PASSWORD}

defaults:
  min_age: 1m                     # the lag that replication is allowed
  schedule: every 10m

pairs:
  - name: customers
    source: {connection: primary, table: customers}
    target: {connection: replica, table: customers}

  # The publication has a row filter, so the source side has the same one.
  - name: invoices
    source: {connection: primary, table: invoices, where: "region = 'EU'"}
    target: {connection: replica, table: invoices}

  # Too large to compare whole every few minutes.
  - name: orders
    source: {connection: primary, table: orders}
    target: {connection: replica, table: orders}
    update_column: updated_at
    max_age: 6h
    schedule: every 2m
    sweep: "0 3 * * *"

alerts:
  - {type: slack, url: "${SLACK_WEBHOOK}"}
