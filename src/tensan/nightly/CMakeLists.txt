# The program behind ci/nightly. It is not installed.

tensan_add_executable(nightly
  SOURCES
    corpus.cpp coverage.cpp failure_lines.cpp fuzz_log.cpp main.cpp merge.cpp mutation_log.cpp
    options.cpp page.cpp plan.cpp plot.cpp prepare.cpp process.cpp publish.cpp run.cpp
    stage.cpp summary.cpp summary_json.cpp test_log.cpp
  LIBRARIES tensan_internal_report CLI11::CLI11)
target_compile_options(nightly PRIVATE -O0)  # It only waits for other programs.
