# Every later version must open this file as it is. New keys go into a new file.
connections:
  shop: {url: "postgres://reader@db/shop"}
  warehouse: {url: "mysql://reader@copy/warehouse"}
databases:
  - name: shop
    source: {connection: shop, schema: public}
    target:
      connection: warehouse
      schema: raw
      table: "shop_{table}"
      where: not _deleted
      expressions: {email: lower(email)}
      latest_by: _seq
    tables: ["%"]
    exclude: ["tmp_%"]
    discover: every 10m
    <<: &settings
      key: id
      columns: "%"
      ignore: [_deleted]
      rename: {zip: postal_code}
      tolerance: {amount: 0.01}
      normalize: {name: trim}
      mask: email
      where: id > 0
      visible_rows_only: false
      update_column: updated_at
      min_age: 1m
      max_age: 1d
      recheck: 10s
      algorithm: auto
      bisection_factor: 8
      bisection_threshold: 1000
      threads: 2
      schedule: every 15m
      key_sweep: every 1h
      sweep: every 1d
      maintenance: [{schedule: "0 2 * * 0", for: 2h}]
      timezone: UTC
      timeout: 1h
      sweep_timeout: 6h
      keep_values: false
      max_tracked_keys: 1000
      labels: {team: payments}
      slo: {max_difference: 0.01%}
    overrides:
      orders:
        <<: *settings
        source: {where: not draft}
        target: {table: sales, where: null, expressions: {total: total / 100}, latest_by: null}
