# shellcheck shell=bash
# The jobs that ci/test, ci/fuzz and ci/nightly share. Source it from the project's root.

# shellcheck disable=SC2034 # Used by the scripts that source this.
all_presets=(asan tsan release hardened ubsan fuzz gcc debug aarch64 coverage)

# The suites that are about threads. TSan is slow, so only the full nightly runs the others under it.
thread_suites='^(base|checker|diag|engine|example|fork|injection|ops|races|schedule|tasks|tensor|specimen)$'

all_fuzzers=(fuzz/*_fuzzer.cpp)
all_fuzzers=("${all_fuzzers[@]##*/}")
all_fuzzers=("${all_fuzzers[@]%.cpp}")

# The optional packages that contract_fuzzer needs. CMake leaves it out if one is missing.
contract_packages=(ffi reference_blas reference_cblas reference_lapack reference_lapacke)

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

# checked COMMAND...: fails if the command does, or if tensan run finds an error in it.
checked() { build/release/bin/tensan run --timeout 3000 -- "$@"; }

# The presets compile several files as one, which would hide a missing include.
build_file_by_file() {
  rm -rf build/file-by-file
  cmake --preset debug -B build/file-by-file -DCMAKE_UNITY_BUILD=OFF -DTENSAN_BUILD_TESTS=OFF &&
    CCACHE_DISABLE=1 checked cmake --build build/file-by-file --parallel "$(nproc)"
}

# survey_newer_lapack TRIALS
survey_newer_lapack() {
  local libraries
  libraries=$(ci/lib/fetch_newer_lapack build/lapack-3.12) &&
    build/release/bin/contract_survey --against "$libraries" "$1"
}

print_coverage() {
  cmake --build --preset coverage --target coverage_report && echo && cat build/coverage/coverage.json
}
