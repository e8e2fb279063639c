# shellcheck shell=bash
# Starts exporters beside the cluster of dev/measuring.sh, and reads what they use. Each runs in a numbered slot.

export KAFKA_JIT=4 KAFKA_HEAP=2g
# shellcheck source=dev/measuring.sh
source dev/measuring.sh
# shellcheck source=dev/benchmarks/figures.sh
source dev/benchmarks/figures.sh
server=127.0.0.1:$KAFKA_PORT

port() { echo $((KAFKA_PORT - 10 + $1)); }

# Prints the time that it took.
scrape() {
  : >"$page"
  get --output "$page" --write-out '%{time_total}\n' "http://127.0.0.1:$(port "$1")/metrics"
}

# Of these processes together, in seconds.
cpu() {
  local pid
  for pid; do cat "/proc/$pid/stat"; done | awk -v tick="$(getconf CLK_TCK)" '{ sum += $14 + $15 } END { printf "%.2f", sum / tick }'
}

peak_mib() { awk '/^VmHWM/ { print $2 / 1024 }' "/proc/$1/status"; }

calculate() { awk "BEGIN { print $1 }"; }

launch() { # slot, then lagscope, other (another build), kminion or kafka_exporter, and its flags
  local common=(--kafka.server="$server" --web.listen-address="127.0.0.1:$(port "$1")") command
  case $2 in
    lagscope) command=("$work/lagscope" "${common[@]}" "${@:3}") ;;
    other) command=("$work/other" "${common[@]}") ;;
    kafka_exporter) command=("$work/kafka_exporter" "${common[@]}") ;;
    kminion)
      printf '%s\n' "kafka: {brokers: ['$server']}" 'minion: {logDirs: {enabled: false}}' \
        "exporter: {host: 127.0.0.1, port: $(port "$1")}" >"$work/kminion.yaml"
      command=(env CONFIG_FILEPATH="$work/kminion.yaml" "$work/kminion")
      ;;
  esac
  "${command[@]}" >"$work/log-$1" 2>&1 &
  started[$1]=$!
  until (exec 3<>"/dev/tcp/127.0.0.1/$(port "$1")") 2>/dev/null; do
    kill -0 "${started[$1]}" || { cat "$work/log-$1" >&2; exit 1; }
    sleep 0.1
  done
}

stop_exporters() {
  kill "${started[@]}"
  wait "${started[@]}" || true
  started=()
}
