#!/bin/sh
# What Strimzi runs in the image named by spec.kafkaExporter.image: its variables and mounts, as lagscope's flags.
set -eu
mounts=${KAFKA_EXPORTER_MOUNTS:-/etc/kafka-exporter}

set -- --web.listen-address=:9404 --kafka.server="$KAFKA_EXPORTER_KAFKA_SERVER" \
  --group.filter="${KAFKA_EXPORTER_GROUP_REGEX:-}" --group.exclude="${KAFKA_EXPORTER_GROUP_EXCLUDE_REGEX:-}" \
  --topic.filter="${KAFKA_EXPORTER_TOPIC_REGEX:-}" --topic.exclude="${KAFKA_EXPORTER_TOPIC_EXCLUDE_REGEX:-}" \
  --offset.show-all="${KAFKA_EXPORTER_OFFSET_SHOW_ALL:-true}" --verbosity="${KAFKA_EXPORTER_LOGGING:-0}" \
  --log.enable-sarama="${KAFKA_EXPORTER_ENABLE_SARAMA:-false}"

if [ -d "$mounts/cluster-ca-certs" ]; then
  # There are several while a CA is being replaced, and they may lack a final newline.
  bundle=${TMPDIR:-/tmp}/cluster-ca.crt
  for certificate in "$mounts"/cluster-ca-certs/*.crt; do cat "$certificate" && echo; done >"$bundle"
  set -- "$@" --tls.enabled --tls.ca-file="$bundle"
  identity=$mounts/kafka-exporter-certs/kafka-exporter
  if [ -f "$identity.crt" ]; then set -- "$@" --tls.cert-file="$identity.crt" --tls.key-file="$identity.key"; fi
fi

exec lagscope "$@"
