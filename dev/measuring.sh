# shellcheck shell=bash
# Shared by the benchmarks and dev/soak: a release build, and three brokers with a driver, which end when the script does.

work=$(mktemp -d)
export KAFKA_DIR=$work/kafka KAFKA_PORT=${KAFKA_PORT:-19410} KAFKA_TAP=1
started=() helpers=()
trap 'kill "${started[@]}" "${helpers[@]}" 2>/dev/null || true; dev/kafka stop; rm -rf "$work"' EXIT

dev/setup demo
[[ -n ${BINARY:-} ]] || cargo build --release --locked --quiet
cp "${BINARY:-${CARGO_TARGET_DIR:-target}/release/lagscope}" "$work/lagscope"
# The kernel maps more of a file that has just been written, so the other build must be as fresh a copy.
[[ -z ${OTHER:-} ]] || cp "$OTHER" "$work/other"
dev/kafka start 3
coproc driver { dev/kafka driver; }

drive() { # sets `answer`
  echo "$*" >&"${driver[1]}"
  read -r status answer <&"${driver[0]}"
  [[ $status == ok ]] || { echo "$answer" >&2; exit 1; }
}

get() { curl --fail --silent --noproxy '*' "$@"; }

drive brokers 3
drive tap 3
