# The script behind the target coverage_report. Merges the profiles in PROFILES, and writes
# coverage.json and html/ in the working directory, for the files under SOURCES.
cmake_minimum_required(VERSION 3.25)

# A failure must not leave an earlier run's figures to be read.
file(REMOVE_RECURSE coverage.json coverage.profdata html)

file(GLOB profiles "${PROFILES}/*.profraw")
if(NOT profiles)
  message(FATAL_ERROR "There are no profiles in ${PROFILES}. Run the tests first.")
endif()
execute_process(COMMAND "${PROFDATA}" merge ${profiles} -o coverage.profdata
  COMMAND_ERROR_IS_FATAL ANY)

# llvm-cov warns of "mismatched data" for each binary that has only a placeholder for an inline
# function. The function is counted from the binaries that use it.
file(STRINGS "${BINARIES}" binaries ENCODING UTF-8)
list(TRANSFORM binaries PREPEND -object=)
set(inputs -instr-profile=coverage.profdata ${binaries} -sources "${SOURCES}")
execute_process(COMMAND "${COV}" show -format=html -output-dir=html -show-branches=count
  -show-instantiations=false -show-directory-coverage ${inputs} COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND "${COV}" export -summary-only ${inputs} OUTPUT_VARIABLE summary
  COMMAND_ERROR_IS_FATAL ANY)
file(WRITE coverage.json "${summary}")

string(JSON totals GET "${summary}" data 0 totals)
foreach(measure lines branches functions)
  string(JSON covered GET "${totals}" ${measure} covered)
  string(JSON count GET "${totals}" ${measure} count)
  math(EXPR percent "100 * ${covered} / ${count}")
  math(EXPR tenths "1000 * ${covered} / ${count} % 10")
  message(STATUS "${percent}.${tenths}% of ${measure} (${covered} of ${count})")
endforeach()
message(STATUS "Details are in ${CMAKE_CURRENT_BINARY_DIR}/html/index.html")
