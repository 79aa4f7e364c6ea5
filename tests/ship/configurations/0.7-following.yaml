# Every later version must open this file as it is. New keys go into a new file.
connections:
  shop: {url: "postgres://reader@primary/shop", publication: checks}
  copy: {url: "mysql://reader@copy/shop"}
defaults: {follow: true}
pairs:
  - name: orders
    source: {connection: shop, table: orders}
    target: {connection: copy, table: orders}
    follow: true
databases:
  - name: shop
    source: {connection: shop}
    target: {connection: copy}
    follow: true
    overrides:
      audit_log: {follow: false}
pipelines:
  - name: events
    follow: true
    stages:
      - {name: raw, connection: shop, table: events}
      - {name: copied, connection: copy, table: events, follow: true}
