external_url: https://drift.example.com/rowdrift/
maintenance: [{schedule: "0 2 * * 0", for: 2h}]
connections:
  shop: {url: "sqlite://source.db"}
  copy: {url: "sqlite://target.db"}
pairs:
  - name: orders
    source: {connection: shop, table: orders}
    target: {connection: copy, table: orders}
    maintenance:
      - {schedule: "@daily", for: 30m, timezone: Europe/Amsterdam, by: data team, reason: the nightly reload}
defaults:
  maintenance: [{schedule: "@monthly", for: 1h}]
pipelines:
  - name: flow
    maintenance: null
    stages:
      - {name: shop, connection: shop, table: orders}
      - {name: copy, connection: copy, table: orders, maintenance: [{schedule: "0 3 * * *", for: 10m}]}
