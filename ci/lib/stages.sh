# shellcheck shell=bash
# Runs a script's stages with a log for each, shows progress, and prints the closing table.
# Source it from the project's root, and set log_dir before the first stage.

log_dir=build/logs
stage_names=() stage_results=() stage_seconds=() stage_notes=() stage_logs=()

# Prints the comment at the top of the calling script.
usage() { sed -n '2,/^[^#]/s/^# \{0,1\}//p' "ci/${0##*/}"; }

# Resolves a path against the folder that the user ran the script from.
absolute() { [[ $1 == /* ]] && echo "$1" || echo "$OLDPWD/$1"; }

bad_usage() {
  echo "ci/${0##*/}: $1" >&2
  usage >&2
  exit 2
}

# Shows the latest counter from Ninja or CTest: in place on a terminal, and otherwise
# every half minute.
show_progress() {
  local line shown=$SECONDS
  local counter='^ *(\[[0-9]+/[0-9]+\]|[0-9]+/[0-9]+ Test)'
  while IFS= read -r line; do
    [[ $line =~ $counter ]] || continue
    if [[ -t 1 ]]; then
      printf '\r\033[K    %.72s' "${line//$'\t'/ }"
    elif ((SECONDS - shown >= 30)); then
      printf '    %.72s\n' "$line"
      shown=$SECONDS
    fi
  done
  [[ ! -t 1 ]] || printf '\r\033[K'
}

# Prints a one-line summary of a CTest log.
summarize_log() {
  awk '
    /^ *[0-9]+\/[0-9]+ Test .*\*\*\*Skipped / { skipped++ }
    /^[0-9]+% tests passed.* out of [0-9]+$/ {
      failed = $5 == "tests" ? $4 : 0  # Later versions of CTest leave out "0 tests failed".
      note = ($NF - failed - skipped) " of " $NF " tests passed" (skipped ? ", " skipped " skipped" : "")
    }
    END { print note }' "$1"
}

record_stage() {
  stage_names+=("$1") stage_results+=("$2") stage_seconds+=("$3") stage_notes+=("$4")
  stage_logs+=("$5")
}

# stage NAME COMMAND...: returns 0 if the command does.
stage() {
  local name=$1 log=$log_dir/${1// /-}.log start=$SECONDS result=passed
  shift
  echo "==> $name"
  "$@" </dev/null 2>&1 | tee "$log" | show_progress
  if ((PIPESTATUS[0] != 0)); then
    result=FAILED
    grep -Ev '^ *(\[[0-9]+/[0-9]+\]|Start +[0-9]+:|.* Passed +[0-9.]+ sec$)' "$log" | tail -n 60
  fi
  record_stage "$name" $result $((SECONDS - start)) "$(summarize_log "$log")" "$log"
  [[ $result == passed ]]
}

skip_stage() { record_stage "$1" skipped 0 "$2" ""; }

# begin PURPOSE...: runs ci/setup. That may ask for a password, so it keeps the terminal.
begin() {
  mkdir -p "$log_dir"
  [[ -w $log_dir ]] || bad_usage "cannot write to $log_dir"
  local log=$log_dir/setup.log start=$SECONDS result=passed
  echo "==> setup"
  ci/setup "$@" 2>&1 | tee "$log"
  ((PIPESTATUS[0] == 0)) || result=FAILED
  record_stage setup $result $((SECONDS - start)) "" "$log"
  [[ $result == passed ]]
}

all_passed() { [[ " ${stage_results[*]} " != *" FAILED "* ]]; }

print_table() {
  local i format='%-26s %-8s %6s  %-32s %s\n'
  # shellcheck disable=SC2059 # The format is ours.
  {
    printf "\n$format" STAGE RESULT TIME "" LOG
    for i in "${!stage_names[@]}"; do
      printf "$format" "${stage_names[i]}" "${stage_results[i]}" "${stage_seconds[i]}s" \
        "${stage_notes[i]}" "${stage_logs[i]}"
    done
  }
  if all_passed; then echo "Passed in ${SECONDS}s."; else echo "FAILED after ${SECONDS}s."; fi
}
