# yaml-language-server: $schema=rowdrift.schema.json
# A move from MySQL to PostgreSQL.
#
#   rowdrift run -c migration.yaml                   while both are written
#   rowdrift check -c migration.yaml --cutover       at the cut-over: exit status 0 means "go"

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

databases:
  # Case and underscores need no rename: InvoiceLine finds invoice_line, and CustomerId finds customer_id.
  - name: shop
    source: {connection: old}
    target: {connection: new, schema: public}
    exclude: ["tmp_%", schema_migrations, addresses]
    overrides:
      Customer:
        target: {table: customers}
        rename: {Zip: postal_code}
        ignore: [LegacyFlags, City]
        slo: {min_rows: 1}          # two empty tables are no proof
      Invoice:
        tolerance: {Total: 0.005}   # a DOUBLE became numeric(12,2)

pairs:
  # Where the shape changed, a query gives the old shape back.
  - name: addresses
    source: {connection: old, query: "select CustomerId, City from Customer"}
    target: {connection: new, query: "select customer_id, city from addresses where is_primary"}
    key: [CustomerId]
