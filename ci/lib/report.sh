# shellcheck shell=bash
# shellcheck disable=SC2154 # The stage arrays belong to stages.sh.
# Writes the nightly's summary.json and index.html from the recorded stages. Their names and notes
# are made by these scripts, and need no escaping; logs are linked, not quoted.

verdict() { if all_passed; then echo passed; else echo failed; fi; }

# Relative to the report.
log_link() { echo "${stage_logs[$1]:+logs/${stage_logs[$1]##*/}}"; }

write_summary() {
  local i separator=""
  printf '{\n  "version": 1,\n  "result": "%s",\n  "seconds": %d,\n  "stages": [' \
    "$(verdict)" "$SECONDS"
  for i in "${!stage_names[@]}"; do
    printf '%s\n    {"name": "%s", "result": "%s", "seconds": %d, "note": "%s", "log": "%s"}' \
      "$separator" "${stage_names[i]}" "${stage_results[i],,}" "${stage_seconds[i]}" \
      "${stage_notes[i]}" "$(log_link "$i")"
    separator=,
  done
  printf '\n  ]\n}\n'
}

write_page() {
  local i link
  cat <<HTML
<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<title>tensan nightly: $(verdict)</title>
<style>
  body { font: 16px system-ui, sans-serif; margin: 2em; }
  td, th { padding: .3em 1.5em .3em 0; text-align: left; }
  .passed { color: #17692b; } .failed { color: #b3261e; font-weight: bold; } .skipped { color: #666; }
</style>
<h1>tensan nightly: <span class="$(verdict)">$(verdict)</span></h1>
<p>Finished $(date -u '+%Y-%m-%d %H:%M UTC') after $SECONDS s.</p>
<table>
<tr><th>Stage<th>Result<th>Time<th><th>
HTML
  for i in "${!stage_names[@]}"; do
    link=$(log_link "$i")
    printf '<tr><td>%s<td class="%s">%s<td>%d s<td>%s<td>%s\n' "${stage_names[i]}" \
      "${stage_results[i],,}" "${stage_results[i],,}" "${stage_seconds[i]}" "${stage_notes[i]}" \
      "${link:+<a href=\"$link\">log</a>}"
  done
  echo "</table>"
}
