# shellcheck shell=bash
# Functions that run one fuzzer and maintain its corpus. Source it from the project's root.
#
# $TENSAN_CORPUS has a folder of inputs for each fuzzer, crashes/FUZZER for those that fail, and
# unconfirmed/FUZZER for those that failed once but not when run alone.
# Inputs are named after their contents and are only ever added or removed, so the corpus is sound
# whenever this is stopped.

: "${TENSAN_CORPUS:=build/corpus}"

longest_input=128

# The entropic schedule does work for each input in the corpus whenever it meets a new feature, and
# naming each new function runs the symbolizer. Together they would take a third of a short run.
run_fuzzer() { "build/fuzz/bin/$1" -timeout=60 -entropic=0 -print_funcs=0 "${@:2}"; }

name_of_input() { sha1sum <"$1" | cut -d' ' -f1; }

# Prints the first SUMMARY line of the report on standard input.
summary_of() { grep -m 1 -a '^SUMMARY: ' || true; }

# replay FUZZER FILE: prints the call that the input stands for, and any report. The replay command
# that it prints embeds the input, so it works in any checkout.
replay() {
  run_fuzzer "$1" "$2" 2>&1 && return
  local input
  input=base64:$(base64 --wrap=0 "$2")
  echo "tensan: to replay this run: ci/fuzz $1 --replay $input"
  echo "To make it a regression test: ci/fuzz $1 --keep $input"
  return 1
}

# minimise FUZZER FILE SUMMARY: replaces the file if a smaller input fails in the same way.
minimise() {
  ASAN_OPTIONS=${ASAN_OPTIONS-}:symbolize=0 timeout 60 "build/fuzz/bin/$1" -minimize_crash=1 \
    -max_total_time=5 -timeout=60 -exact_artifact_path="$2.smaller" "$2" &>/dev/null
  [[ -e $2.smaller && $(run_fuzzer "$1" "$2.smaller" 2>&1 | summary_of) == "$3" ]] || return 0
  echo "The input is minimised from $(wc -c <"$2") bytes to $(wc -c <"$2.smaller")."
  mv "$2.smaller" "$2"
}

# prune FUZZER SCRATCH: removes the inputs that libFuzzer generated and that add no coverage.
prune() {
  local input corpus=$TENSAN_CORPUS/$1
  mkdir "$2/useful"
  if ! run_fuzzer "$1" -merge=1 -max_len=$longest_input -artifact_prefix="$2/" "$2/useful" \
    "$corpus" &>"$2/log"; then
    grep -av '^#' "$2/log"
    return 1
  fi
  while IFS= read -r input; do
    [[ ! $input =~ ^[0-9a-f]{40}$ || -e $2/useful/$input ]] || rm -f "$corpus/$input"
  done < <(find "$corpus" -maxdepth 1 -type f -size -$((longest_input + 1))c -printf '%f\n')
  echo "The corpus is pruned to $(find "$corpus" -type f | wc -l) inputs."
}

# keep_crash FUZZER FILE KNOWN_SUMMARIES SCRATCH: files away what libFuzzer has saved.
keep_crash() {
  local summary kept
  summary=$(run_fuzzer "$1" "$2" 2>&1 | summary_of)
  if [[ -z $summary ]]; then
    kept=$TENSAN_CORPUS/unconfirmed/$1/$(name_of_input "$2")
    install -D -m 644 "$2" "$kept" || return
    echo "The input does not fail by itself. It is kept as $kept"
  elif [[ $3 != *"$summary"$'\n'* ]]; then
    cp "$2" "$4/input" && minimise "$1" "$4/input" "$summary"
    kept=$TENSAN_CORPUS/crashes/$1/$(name_of_input "$4/input")
    cp "$4/input" "$kept" && echo "It is kept as $kept" || return
    replay "$1" "$kept"
  fi
  rm "$2"
}

# fuzz_for FUZZER SECONDS: fails if it finds a crash, or if a saved crash still reproduces.
fuzz_for() (
  shopt -s nullglob
  corpus=$TENSAN_CORPUS/$1 crashes=$TENSAN_CORPUS/crashes/$1 status=0 known=""
  mkdir -p "$corpus" "$crashes" && scratch=$(mktemp -d) || exit
  trap 'rm -rf "$scratch"' EXIT

  # A name with a hyphen is a raw libFuzzer file: its run was stopped before keep_crash saw it.
  for input in "$crashes"/* "$TENSAN_CORPUS/unconfirmed/$1"/*; do
    if ! replay "$1" "$input" >"$scratch/log"; then
      cat "$scratch/log" && status=1
      [[ ${input##*/} == *-* ]] || known+=$(summary_of <"$scratch/log")$'\n'
    elif [[ $input == "$crashes"/* && ${input##*/} != *-* ]]; then
      echo "No longer fails: $input" && mv "$input" "$corpus"
    fi
  done

  if run_fuzzer "$1" -max_total_time="$2" -max_len=$longest_input -print_final_stats=1 \
    -artifact_prefix="$crashes/" "$corpus" "fuzz/corpus/$1"; then
    prune "$1" "$scratch" || status=1
  else
    status=1
  fi
  rm -f "$crashes"/slow-unit-*
  for input in "$crashes"/{crash,leak,oom,timeout}-*; do
    keep_crash "$1" "$input" "$known" "$scratch"
  done
  exit $status
)
