apiVersion: 1
providers:
  - name: tagstream
    type: file
    options:
      path: /etc/grafana/dashboards
