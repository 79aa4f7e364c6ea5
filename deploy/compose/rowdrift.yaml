# yaml-language-server: $schema=../../config/rowdrift.schema.json
state: ${ROWDRIFT_STATE:-sqlite://rowdrift.db}
api_token: ${ROWDRIFT_TOKEN}

connections:
  shop: {url: "${SHOP_URL}"}
  warehouse: {url: "${WAREHOUSE_URL}"}

defaults:
  schedule: every 10s
  recheck: 0s
  keep_values: true

pairs:
  # Always equal.
  - name: products
    source: {connection: shop, table: products}
    target: {connection: warehouse, table: products}

  # Wrong amounts pile up, cross the SLO, and are repaired every ten minutes.
  - name: orders
    source: {connection: shop, table: orders}
    target: {connection: warehouse, table: orders}
    slo: {max_difference: 0.1%, objective: 90%, window: 1d}

  # The warehouse has missed three deletes, and a change of address.
  - name: customers
    source: {connection: shop, table: customers}
    target: {connection: warehouse, table: customers}
    slo: {max_difference: 1%, max_hard_deletes: 0}
