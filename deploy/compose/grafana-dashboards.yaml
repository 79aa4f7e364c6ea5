apiVersion: 1
providers:
  - name: rowdrift
    type: file
    options: {path: /etc/grafana/dashboards}
