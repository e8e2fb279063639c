#!/usr/bin/env bash
# Sample traffic, made with Kafka's own tools.
set -euo pipefail
PATH=$PATH:/opt/kafka/bin
server=${KAFKA_SERVER:-kafka:9092}

consume() { # group, further arguments
  kafka-console-consumer.sh --bootstrap-server "$server" --topic orders --group "$@"
}

until kafka-topics.sh --bootstrap-server "$server" --create --if-not-exists --topic orders --partitions 3 \
  --config retention.ms=3600000; do sleep 2; done

# Records this large fill the pipe below at once, so the reader's pace is the consumer's.
while printf '%2000s\n' order; do sleep 0.1; done |
  kafka-console-producer.sh --bootstrap-server "$server" --topic orders &
consume checkout >/dev/null &
consume analytics --command-property max.poll.records=10 | while read -r _; do sleep 0.25; done &
consume billing --max-messages 100 >/dev/null
wait
