# The demo's configuration. Edit it while the demo runs, and the daemon reloads it.
connections:
  shop: {url: "sqlite://shop.db"}
  warehouse: {url: "sqlite://warehouse.db"}

pairs:
  - name: orders
    source: {connection: shop, table: orders}
    target: {connection: warehouse, table: orders}
    update_column: updated_at
    min_age: 3s            # the lag that the copier is allowed
    max_age: 1d            # frequent runs look at recent rows only
    recheck: 0s
    schedule: every 2s
    key_sweep: every 4s    # finds deletes of older rows
    slo:
      max_difference: 0.1%
      max_hard_deletes: 0

alerts:
  - {type: webhook, url: "http://WEBHOOK/"}
