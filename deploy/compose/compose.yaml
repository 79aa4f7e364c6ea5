# A shop in PostgreSQL, a copy in MariaDB that keeps going wrong, and all that watches them.
#
#   docker compose -f deploy/compose/compose.yaml up --build
#
#   http://127.0.0.1:3000   Grafana
#   http://127.0.0.1:9757   rowdrift; the token is `demo`
#   http://127.0.0.1:9090   Prometheus
#
# The passwords are for show, so nothing is published beyond 127.0.0.1.
name: rowdrift

services:
  postgres:
    image: postgres:17
    environment: {POSTGRES_DB: shop, POSTGRES_USER: shop, POSTGRES_PASSWORD: demo}
    volumes:
      - ./shop.sql:/docker-entrypoint-initdb.d/shop.sql:ro
    healthcheck:
      # Over TCP, which opens only once the tables are filled.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=shop]
      interval: 2s
      retries: 60

  mariadb:
    image: mariadb:11.4
    command: [--event-scheduler=ON]
    environment:
      MARIADB_DATABASE: warehouse
      MARIADB_USER: warehouse
      MARIADB_PASSWORD: demo
      MARIADB_RANDOM_ROOT_PASSWORD: "1"
    volumes:
      - ./warehouse.sql:/docker-entrypoint-initdb.d/warehouse.sql:ro
    healthcheck:
      test: [CMD, healthcheck.sh, --connect, --innodb_initialized]
      interval: 2s
      retries: 60

  rowdrift:
    image: rowdrift
    pull_policy: build
    build:
      context: ../..
      args: {CARGO_FEATURES: ""}
    environment:
      SHOP_URL: postgres://shop:demo@postgres/shop
      WAREHOUSE_URL: mysql://warehouse:demo@mariadb/warehouse
      ROWDRIFT_TOKEN: demo
    volumes:
      - ./rowdrift.yaml:/etc/rowdrift/rowdrift.yaml:ro
      - state:/var/lib/rowdrift
    ports: ["127.0.0.1:9757:9757"]
    depends_on:
      postgres: {condition: service_healthy}
      mariadb: {condition: service_healthy}

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/rules.yaml:/etc/prometheus/rules.yaml:ro
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/overview.json
    volumes:
      - ./grafana-datasource.yaml:/etc/grafana/provisioning/datasources/rowdrift.yaml:ro
      - ./grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/rowdrift.yaml:ro
      - ../../dashboards:/etc/grafana/dashboards:ro
    ports: ["127.0.0.1:3000:3000"]

volumes:
  state:
