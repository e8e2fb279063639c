apiVersion: 1
providers:
  - name: lagscope
    folder: Kafka
    type: file
    options:
      path: /var/lib/grafana/dashboards/lagscope
