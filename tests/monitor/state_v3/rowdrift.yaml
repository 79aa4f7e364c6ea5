# The configuration under which state.sql was written. Never edit it: add a folder for a new version.
state: sqlite://rowdrift.db
retention: 99y

connections:
  shop: {url: "sqlite://source.db"}
  copy: {url: "sqlite://target.db"}

defaults:
  schedule: every 30y
  recheck: 100ms
  slo: {stale_after: 99y}

pairs:
  - name: orders
    source: {connection: shop, table: orders}
    target: {connection: copy, table: orders}
    update_column: updated_at
    max_age: 98y
    sweep: every 30y
    keep_values: true
    visible_rows_only: true
  - name: lagging
    source: {connection: shop, table: orders}
    target: {connection: copy, table: orders}
    min_age: 90y
  - name: overflowing
    source: {connection: shop, table: orders}
    target: {connection: copy, table: orders}
    max_tracked_keys: 1
