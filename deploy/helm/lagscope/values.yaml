image:
  # Build it from the Dockerfile and push it to your registry.
  repository: lagscope
  # Defaults to the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The settings file; see docs/configuration.md. Keep secrets out of it: write ${NAME} and use secretEnv.
config:
  clusters:
    - name: local
      servers: [kafka:9092]
      # See docs/sources.md.
      # connect: [{url: "http://connect:8083"}]
      # flink: [{url: "http://jobmanager:8081"}]
      # spark: [{name: clicks, checkpoint: "s3://bucket/clicks"}]

extraArgs: []

# Environment variables from existing Secrets, such as KAFKA_PASSWORD: {name: monitor, key: password}.
secretEnv: {}
# Existing Secrets to mount, each at /etc/lagscope/secrets/NAME.
secretMounts: []

# Copies that each report everything. With config.notify they are a StatefulSet, and only the first sends.
replicas: 1
# Above 1, a StatefulSet whose pods each report a part, and answer for each other. It cannot be combined with replicas.
shards: 1

# What lagscope has learned, and past incidents; see docs/state.md.
state:
  # On an emptyDir, which outlasts a restart of the container but not of the pod.
  enabled: true
  # Keep it well above config.state.max_size, which is 256MiB.
  size: 1Gi
  # A volume claim for each pod, which outlasts upgrades too. It makes the workload a StatefulSet.
  # Kubernetes does not let a StatefulSet's claims change: to change these later, delete the StatefulSet, then upgrade.
  persistence:
    enabled: false
    storageClassName: ""

resources:
  requests: {cpu: 20m, memory: 64Mi}
  limits: {memory: 256Mi}

# A pod for each cluster that writes to Kafka, with the login in config; see docs/probe.md.
probe:
  enabled: false
  topic: lagscope-probe
  createTopic: false
  extraArgs: []
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 64Mi}

serviceAccountName: ""
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65534
  runAsGroup: 65534
  fsGroup: 65534
  seccompProfile: {type: RuntimeDefault}

service:
  port: 9308
  annotations: {}

# These two need the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 30s
  scrapeTimeout: 10s
  # More keys for its endpoint, such as scheme, tlsConfig and basicAuth.
  endpoint: {}
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
  # Recording rules with other tools' metric names: burrow, kafka-lag-exporter, kminion.
  compatibility: []

# ConfigMaps for Grafana's dashboard sidecar.
dashboards:
  enabled: false
  labels: {grafana_dashboard: "1"}
  annotations: {}
