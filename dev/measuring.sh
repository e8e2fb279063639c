# shellcheck shell=bash
# Shared by the benchmarks and dev/soak: a release build, and three brokers with a driver, which end when the script does.

work=$(mktemp -d)
# In memory, or the time of a large scrape would be that of the disk.
page=$(mktemp --tmpdir=/dev/shm)
export KAFKA_DIR=$work/kafka KAFKA_PORT=${KAFKA_PORT:-19410} KAFKA_TAP=1
started=() helpers=()
trap 'kill "${started[@]}" "${helpers[@]}" 2>/dev/null || true; dev/kafka stop; rm -rf "$work" "$page"' EXIT

dev/setup demo
[[ -n ${BINARY:-} ]] || cargo build --release --locked --quiet

# The kernel maps more of a file that has just been written, and that counts as memory. So each starts from the disk.
install_program() { # name, path
  [[ -n $2 ]] || return 0
  cp "$2" "$work/$1"
  sync "$work/$1"
  dd if="$work/$1" iflag=nocache count=0 status=none
}

install_program lagscope "${BINARY:-${CARGO_TARGET_DIR:-target}/release/lagscope}"
install_program other "${OTHER:-}"
install_program kminion "${KMINION:-}"
install_program kafka_exporter "${KAFKA_EXPORTER:-}"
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
