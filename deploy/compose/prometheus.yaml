global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files: [rules.yaml]

scrape_configs:
  - job_name: rowdrift
    static_configs:
      - targets: ["rowdrift:9757"]
