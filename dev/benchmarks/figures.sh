# shellcheck shell=bash
# Keeps one value of each figure for each round, and prints medians with their range. Needs `work`, a folder.

figures=${work:?}/figures
names=()

rounds() { seq "${ROUNDS:-3}"; }

record() { # name, figure, value
  [[ -d $figures/$1 ]] || { mkdir -p "$figures/$1"; names+=("$1"); }
  echo "$3" >>"$figures/$1/$2"
}

median() { sort -g | awk '{ value[NR] = $1 } END { print value[int((NR + 1) / 2)] }'; }

spread() { # format of a number, unit
  sort -g | awk -v format="$1" -v unit="$2" '{ value[NR] = $1 }
    END { printf format unit " (" format "–" format ")", value[int((NR + 1) / 2)], value[1], value[NR] }'
}

# Takes columns as FIGURE:FORMAT:UNIT, and prints a row for each name.
table() {
  local name column figure format unit
  for name in "${names[@]}"; do
    printf '| %s |' "$name"
    for column; do
      IFS=: read -r figure format unit <<<"$column"
      printf ' %s |' "$([[ ! -e $figures/$name/$figure ]] || spread "$format" "$unit" <"$figures/$name/$figure")"
    done
    echo
  done
}

# Takes two names and figures, and prints a row of the first's values over the second's, round by round.
ratios() {
  local figure
  printf '| %s over %s |' "$1" "$2"
  for figure in "${@:3}"; do
    printf ' %s |' "$(paste "$figures/$1/$figure" "$figures/$2/$figure" | awk '{ print $2 ? $1 / $2 : "inf" }' | spread "${RATIO_FORMAT:-%.1f}" x)"
  done
  echo
}
