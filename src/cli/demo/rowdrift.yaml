# The demo's configuration. Edit it while the demo runs, and the daemon reloads it.
connections:
  shop: {url: "sqlite://shop.db"}
  warehouse: {url: "sqlite://warehouse.db"}

defaults:
  recheck: 0s
  schedule: every 5s
  keep_values: true        # the pages show the values that differ

pairs:
  - name: orders
    source: {connection: shop, table: orders}
    target: {connection: warehouse, table: orders}
    update_column: updated_at
    min_age: 3s            # the lag that the copier is allowed
    max_age: 1d            # frequent runs look at recent rows only
    schedule: every 2s
    key_sweep: every 4s    # finds deletes of older rows
    slo:
      max_difference: 0.1%
      max_hard_deletes: 0
      for: 4s              # by then enough rows are confirmed to show their cause
      objective: 90%
      window: 1h

  - name: customers        # two rows differ, which its SLO allows
    source: {connection: shop, table: customers}
    target: {connection: warehouse, table: customers}
    slo: {max_difference: 0.5%}

pipelines:
  - name: products
    stages:
      - {name: shop, connection: shop, table: products}
      - {name: raw, connection: warehouse, table: raw_products}
      - {name: mart, connection: warehouse, table: products}

alerts:
  - {type: webhook, url: "http://WEBHOOK/", match: {pair: orders}}
