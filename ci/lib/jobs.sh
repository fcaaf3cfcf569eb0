# shellcheck shell=bash
# The stages that ci/test, ci/fuzz and ci/nightly share.

# shellcheck disable=SC2034 # Used by the scripts that source this.
all_presets=(release asan ubsan tsan fuzz gcc debug aarch64)

all_fuzzers=(fuzz/*_fuzzer.cpp)
all_fuzzers=("${all_fuzzers[@]##*/}")
all_fuzzers=("${all_fuzzers[@]%.cpp}")

# build PRESET [CMAKE BUILD ARGUMENT...]
build() { cmake --preset "$1" && cmake --build --preset "$@" --parallel "$(nproc)"; }

# begin_for PRESET... [outside]: installs what they need.
begin_for() {
  local word purposes=(build)
  for word; do [[ $word != aarch64 && $word != outside ]] || purposes+=("$word"); done
  begin "${purposes[@]}"
}

test_preset() {
  if stage "$1 build" build "$1"; then
    stage "$1 tests" ctest --preset "$1" --parallel "$(nproc)"
  else
    skip_stage "$1 tests" "the build failed"
  fi
}

# repeat_suites: the specimens of the engine's detectors 100 times, 1,000 forks under load, and
# 1,000 crashes.
repeat_suites() {
  local preset
  stage "race specimens x100" env TENSAN_TEST_RUNS=100 ctest --preset tsan --parallel "$(nproc)" \
    --label-regex engine_specimen --verbose
  for preset in release gcc tsan; do
    stage "$preset 1000 forks" env TENSAN_TEST_FORKS=1000 ctest --preset "$preset" \
      --tests-regex 'ForkUnderLoad|on_openmp_openblas' --timeout 1800
  done
  stage "1000 crashes" env TENSAN_TEST_CRASHES=1000 ctest --preset release \
    --tests-regex UnderConcurrentAllocation --timeout 1800 --verbose
}

# audit_operators PRESET...: all of `tensan check`, of which the suites run a part.
audit_operators() {
  local preset
  for preset; do stage "$preset audit" "build/$preset/bin/tensan" check; done
}

# compare_with_peers PRESET CASES
compare_with_peers() {
  stage "NumPy and PyTorch" /usr/bin/python3 -B tests/peers/compare.py "build/$1/bin/tensan" "$2"
}

# checked COMMAND...: fails if the command does, or if tensan run finds an error in it.
checked() { build/release/bin/tensan run --timeout 3000 -- "$@"; }

# The presets compile several files as one, which would hide a missing include.
build_file_by_file() {
  rm -rf build/file-by-file
  cmake --preset debug -B build/file-by-file -DCMAKE_UNITY_BUILD=OFF -DTENSAN_BUILD_TESTS=OFF &&
    CCACHE_DISABLE=1 checked cmake --build build/file-by-file --parallel "$(nproc)"
}

# Correct programs, which must give their usual results under tensan run, and no error.
run_outside_programs() {
  local tensan=build/release/bin/tensan
  stage "BLAS and LAPACK tests" /usr/bin/python3 -B tests/outside/netlib.py "$tensan"
  stage "NumPy and SciPy tests" /usr/bin/python3 -B tests/outside/scientific_python.py "$tensan"
  stage "git and a pipeline" tests/outside/everyday "$tensan"
  stage "fork suite, checked" checked ctest --preset release --label-regex '^fork$'
  stage "file by file build" build_file_by_file
}

# survey_contracts TRIALS: that many for each entry point.
survey_contracts() { stage "contracts" build/release/bin/contract_survey "$1"; }

# run_fuzzers SECONDS FUZZER...
# What a fuzzer learns is kept in build/fuzz/corpus, and a failing input in build/fuzz/findings.
run_fuzzers() {
  local seconds=$1 name
  shift
  if ! stage "fuzzers build" build fuzz --target fuzzers; then
    for name; do skip_stage "$name" "the build failed"; done
    return
  fi
  stage "fuzzers find specimens" ctest --test-dir build/fuzz/sanitizers/specimens \
    --label-regex fuzzer_specimen --no-tests=error --output-on-failure
  for name; do
    mkdir -p "build/fuzz/corpus/$name" build/fuzz/findings
    stage "$name" "build/fuzz/bin/$name" -max_total_time="$seconds" -max_len=128 -timeout=60 \
      -print_final_stats=1 -artifact_prefix="build/fuzz/findings/$name-" \
      "build/fuzz/corpus/$name" "fuzz/corpus/$name" ||
      echo "To replay: build/fuzz/bin/$name build/fuzz/findings/$name-*"
  done
}
