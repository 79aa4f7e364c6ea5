# The configuration under which state.sql was written. Never edit it: add a folder for a new version.
state: sqlite://rowdrift.db
retention: 99y

connections:
  shop: {url: "sqlite://source.db"}
  copy: {url: "sqlite://target.db"}

pairs:
  - name: orders
    source: {connection: shop, table: orders}
    target: {connection: copy, table: orders}
    schedule: every 30y
    recheck: 0s
    slo: {stale_after: 99y}
