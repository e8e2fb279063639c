# Everything that the chart can switch on.
shards: 3
config:
  clusters:
    - name: prod
      servers: [kafka-1:9092]
      connect: [{url: "http://connect:8083"}]
      flink: [{url: "http://jobmanager:8081"}]
      spark: [{name: clicks, checkpoint: "s3://bucket/clicks"}]
      mirror: [{from: east}]
      sasl: {mechanism: SCRAM-SHA-512, username: monitor, password: "${KAFKA_PASSWORD}"}
  rules:
    - {group: ^checkout, backlog_threshold: 5000000, stall_after: 30s}
state: {persistence: {enabled: true, storageClassName: fast}}
extraArgs: [--metrics.detail=full]
probe: {enabled: true, createTopic: true, extraArgs: [--late-after=2s]}
secretEnv:
  KAFKA_PASSWORD: {name: monitor, key: password}
secretMounts: [kafka-ca]
serviceAccountName: monitor
imagePullSecrets: [{name: registry}]
podAnnotations: {team: data}
podLabels: {team: data}
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{key: monitoring, operator: Exists}]
service: {annotations: {team: data}}
serviceMonitor: {enabled: true, labels: {release: monitoring}}
prometheusRule: {enabled: true, compatibility: [burrow, kafka-lag-exporter]}
dashboards: {enabled: true, annotations: {grafana_folder: Kafka}}
