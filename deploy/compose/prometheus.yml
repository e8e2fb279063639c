global:
  scrape_interval: 15s
  evaluation_interval: 15s
  external_labels: {lagscope_url: "http://localhost:9308"}
rule_files: [alerts.yml]
alerting:
  alertmanagers:
    - static_configs: [{targets: ["alertmanager:9093"]}]
scrape_configs:
  - job_name: lagscope
    static_configs: [{targets: ["lagscope:9308"]}]
