set(environment "TENSAN=$<TARGET_FILE:tensan_cli>")
function(tensan_add_run_test name)
  add_test(NAME run.${name} COMMAND "${TENSAN_PYTHON}" -B ${ARGN} WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  set_tests_properties(run.${name} PROPERTIES LABELS run ENVIRONMENT "${environment}")
endfunction()

tensan_add_run_test(launcher -m unittest launcher_test)

add_library(empty_library MODULE empty_library.cpp)
tensan_uninstrumented_target(empty_library)
target_link_libraries(empty_library PRIVATE tensan_internal_contract_records)
tensan_add_executable(short_arrays SOURCES short_arrays.cpp LIBRARIES tensan_contract_trials)
tensan_favour_build_time(short_arrays)
list(APPEND environment
  "SHORT_ARRAYS=$<TARGET_FILE:short_arrays>" "EMPTY_LIBRARY=$<TARGET_FILE:empty_library>")
tensan_add_run_test(short_arrays -m unittest short_arrays_test)

# What follows builds its own programs, and the checker is the same in every preset.
if(TENSAN_SANITIZERS)
  return()
endif()
find_program(TENSAN_CLANG NAMES clang-19 clang REQUIRED)
list(APPEND environment "TENSAN_CLANG=${TENSAN_CLANG}")
tensan_add_run_test(doctor -m unittest doctor_test)
set(linked wait_in_task lost_error unmapped_input)
list(TRANSFORM linked REPLACE ".+" "$<TARGET_FILE:specimen_\\0>")
list(JOIN linked ":" linked)
list(APPEND environment "LINKED_PROGRAMS=${linked}:$<TARGET_FILE:specimen_operators_check>")
foreach(suite descendants doctor_cures first_call interposed linked queued_reports rival_libraries
    stale_records)
  tensan_add_run_test(${suite} -m unittest ${suite}_test)
endforeach()

set(programs "${PROJECT_SOURCE_DIR}/sanitizers/specimens/programs")
file(GLOB specimens CONFIGURE_DEPENDS ${programs}/*.c ${programs}/*.cpp ${programs}/*.f90 ${programs}/*.py)
foreach(specimen IN LISTS specimens)
  cmake_path(GET specimen STEM name)
  tensan_add_run_test(specimen.${name} specimen.py "${specimen}")
  set_property(TEST run.specimen.${name} APPEND PROPERTY LABELS specimen run_specimen)
endforeach()

# The contracts are the same in every preset too.
tensan_add_executable(tight_arrays SOURCES tight_arrays.cpp LIBRARIES tensan_contract_reference fmt::fmt)
tensan_favour_build_time(tight_arrays)
add_test(NAME contracts.ask_for_no_more_than_is_touched COMMAND tight_arrays)
set_tests_properties(contracts.ask_for_no_more_than_is_touched PROPERTIES LABELS contracts)
