# shellcheck shell=bash
# A fuzzer's turn. Source it from the project's root.
#
# $TENSAN_CORPUS has a folder of inputs for each fuzzer, and crashes/FUZZER for those that fail.
# Inputs are named after their contents and are only ever added or removed, so the corpus is sound
# whenever this is stopped.

: "${TENSAN_CORPUS:=build/corpus}"

run_fuzzer() { "build/fuzz/bin/$1" -max_len=128 -timeout=60 "${@:2}"; }

name_of_input() { sha1sum <"$1" | cut -d' ' -f1; }

# What a report on standard input is about.
summary_of() { grep -m 1 -a '^SUMMARY: ' || true; }

# replay FUZZER FILE: prints the call that the input stands for, and any report. The command that
# it offers holds the input itself, and so works in any checkout.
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

# prune FUZZER SCRATCH: removes the inputs that add no coverage.
prune() {
  local input corpus=$TENSAN_CORPUS/$1
  mkdir "$2/useful"
  if ! run_fuzzer "$1" -merge=1 -artifact_prefix="$2/" "$2/useful" "$corpus" &>"$2/log"; then
    grep -av '^#' "$2/log"
    return 1
  fi
  for input in "$corpus"/*; do [[ -e $2/useful/${input##*/} ]] || rm -f "$input"; done
  echo "The corpus is pruned to $(find "$corpus" -type f | wc -l) inputs."
}

# fuzz_for FUZZER SECONDS: fails if it finds a crash, or if one that was kept is still there.
fuzz_for() (
  shopt -s nullglob
  corpus=$TENSAN_CORPUS/$1 crashes=$TENSAN_CORPUS/crashes/$1 status=0 known=""
  mkdir -p "$corpus" "$crashes" && scratch=$(mktemp -d) || exit
  trap 'rm -rf "$scratch"' EXIT

  for input in "$crashes"/*; do
    if replay "$1" "$input" >"$scratch/log"; then
      echo "No longer fails: $input" && mv "$input" "$corpus"
    else
      cat "$scratch/log" && known+=$(summary_of <"$scratch/log")$'\n' status=1
    fi
  done

  if run_fuzzer "$1" -max_total_time="$2" -print_final_stats=1 -artifact_prefix="$crashes/" \
    "$corpus" "fuzz/corpus/$1"; then
    rm -f "$crashes"/slow-unit-*
    prune "$1" "$scratch" && exit $status
    exit 1
  fi
  rm -f "$crashes"/slow-unit-*
  for input in "$crashes"/{crash,leak,oom,timeout}-*; do
    cp "$input" "$scratch/input"
    summary=$(run_fuzzer "$1" "$input" 2>&1 | summary_of)
    if [[ -z $summary ]]; then
      echo "This input does not fail by itself, and is kept as it is: $input"
      continue
    fi
    if [[ $known != *"$summary"$'\n'* ]]; then
      minimise "$1" "$scratch/input" "$summary"
      kept=$crashes/$(name_of_input "$scratch/input")
      cp "$scratch/input" "$kept" && echo "It is kept as $kept" || exit
      replay "$1" "$kept"
    fi
    rm "$input"
  done
  exit 1
)
