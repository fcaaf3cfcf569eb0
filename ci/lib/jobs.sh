# shellcheck shell=bash
# The jobs of ci/test. Source it from the project's root.

# shellcheck disable=SC2034 # Used by the scripts that source this.
all_presets=(asan tsan release hardened ubsan fuzz gcc debug aarch64 coverage)

# build PRESET [CMAKE BUILD ARGUMENT...]
build() { cmake --preset "$1" && cmake --build --preset "$@" --parallel "$(nproc)"; }

# run_tests PRESET [CTEST ARGUMENT...]
run_tests() {
  local status=0
  # Many tests wait for a timeout or a child, so there are more jobs than processors.
  ctest --preset "$@" --parallel $(($(nproc) * 3 / 2)) || status=$?
  ci/lib/list_skipped "build/$1"
  return $status
}
