# Kafka with a healthy, a slow and a dead consumer, watched by the whole stack. Grafana is on http://127.0.0.1:3000.
name: lagscope

services:
  kafka:
    image: &kafka-image apache/kafka:4.3.1
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1

  traffic:
    image: *kafka-image
    command: [bash, /traffic.sh]
    init: true
    volumes: [./traffic.sh:/traffic.sh:ro]
    depends_on: [kafka]

  lagscope:
    build: ../..
    image: lagscope:0.1.0
    command: [--kafka.server=kafka:9092, --status.stall-after=1m, --state.dir=/var/lib/lagscope]
    volumes: [{type: volume, source: state, target: /var/lib/lagscope}]
    read_only: true
    ports: ["127.0.0.1:9308:9308"]

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro
    ports: ["127.0.0.1:9090:9090"]

  alertmanager:
    image: prom/alertmanager:v0.28.1
    volumes: [../prometheus/alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro]
    ports: ["127.0.0.1:9093:9093"]

  grafana:
    image: grafana/grafana:12.1.1
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /var/lib/grafana/dashboards/lagscope/overview.json
    volumes:
      - ../../grafana/provisioning:/etc/grafana/provisioning:ro
      - ../../grafana/dashboards:/var/lib/grafana/dashboards/lagscope:ro
    ports: ["127.0.0.1:3000:3000"]

volumes:
  state:
