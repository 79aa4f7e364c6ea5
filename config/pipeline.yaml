# yaml-language-server: $schema=rowdrift.schema.json
# One flow over three tables. Each hop is a pair of its own, so a breach shows where rows first go wrong.

connections:
  shop:
    url: postgres://reader:${SHOP_PASSWORD}@db.example.com/shop
  warehouse:
    url: mysql://reader:${WAREHOUSE_PASSWORD}@warehouse.example.com/shop

pipelines:
  - name: orders_flow
    key: [id]
    min_age: 5m
    schedule: every 15m
    stages:
      - {name: shop, connection: shop, table: orders}
      - {name: raw, connection: warehouse, table: orders}
      # A stage's own settings apply to the hop that ends at it.
      - name: mart
        connection: warehouse
        table: orders_mart
        min_age: 1h
        ignore: [internal_note]
        rename: {amount: amount_eur}

alerts:
  - type: alertmanager
    urls: ["http://alertmanager-0.example.com:9093", "http://alertmanager-1.example.com:9093"]
