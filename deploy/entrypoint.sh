#!/bin/sh
# The image's entry point. Strimzi gives its script as the container's arguments; all other arguments are lagscope's.
set -eu
case ${1:-} in
  /opt/kafka-exporter/*) exec "$@" ;;
  *) exec lagscope "$@" ;;
esac
