# yaml-language-server: $schema=rowdrift.schema.json
# A move from MySQL to PostgreSQL.
#
#   rowdrift run -c migration.yaml                   while both are written
#   rowdrift check -c migration.yaml --min-age 0s    at the cut-over: exit status 0 means that these pairs agree

connections:
  old:
    url: mysql://reader@old.example.com/shop
    password: ${SHOP_PASSWORD}
    timezone: America/Chicago     # its DATETIME columns hold local time
  new:
    url: postgres://reader@new.example.com/shop
    password: ${WAREHOUSE_PASSWORD}

defaults:
  min_age: 2m
  schedule: "@hourly"
  keep_values: true               # the pages show both values of a differing cell
  slo:
    max_difference: 0%
    min_rows: 1                   # two empty tables are no proof

pairs:
  # Case and underscores need no rename: CustomerId finds customer_id.
  - name: customers
    source: {connection: old, table: Customer}
    target: {connection: new, table: customers}
    rename: {Zip: postal_code}
    ignore: [LegacyFlags]

  - name: invoices
    source: {connection: old, table: Invoice}
    target: {connection: new, table: invoices}
    tolerance: {Total: 0.005}     # a DOUBLE became numeric(12,2)

  # Where the shape changed, a query gives the old shape back.
  - name: addresses
    source: {connection: old, query: "select CustomerId, City from Customer"}
    target: {connection: new, query: "select customer_id, city from addresses where is_primary"}
    key: [CustomerId]
