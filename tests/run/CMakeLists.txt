set(environment ${TENSAN_PYTHON_ENVIRONMENT})
# The arguments after the name are Python's, and may end with NEEDS and optional packages.
function(tensan_add_run_test name)
  tensan_add_optional_test(run.${name} WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMAND "${TENSAN_PYTHON}" -B ${ARGN})
  set_tests_properties(run.${name} PROPERTIES LABELS run ENVIRONMENT "${environment}")
endfunction()

tensan_add_run_test(launcher -m suite launcher_test)

if(TENSAN_FOUND_ffi)
  add_library(empty_library MODULE empty_library.cpp)
  tensan_uninstrumented_target(empty_library)
  target_link_libraries(empty_library PRIVATE tensan_internal_contract_records)
  tensan_add_executable(short_arrays SOURCES short_arrays.cpp LIBRARIES tensan_contract_trials)
  tensan_favour_build_time(short_arrays)
  list(APPEND environment
    "SHORT_ARRAYS=$<TARGET_FILE:short_arrays>" "EMPTY_LIBRARY=$<TARGET_FILE:empty_library>")
endif()
tensan_add_run_test(short_arrays -m suite short_arrays_test NEEDS ffi)

# What follows builds its own programs, and the checker is the same in every preset.
if(TENSAN_SANITIZERS)
  return()
endif()
tensan_add_run_test(doctor -m suite doctor_test)
set(linked wait_in_task lost_error unmapped_input)
list(TRANSFORM linked REPLACE ".+" "$<TARGET_FILE:specimen_\\0>")
list(JOIN linked ":" linked)
list(APPEND environment "LINKED_PROGRAMS=${linked}:$<TARGET_FILE:specimen_operators_check>")
file(GLOB suites CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *_test.py)
list(TRANSFORM suites REPLACE "_test.py$" "")
list(REMOVE_ITEM suites doctor launcher short_arrays)
foreach(suite IN LISTS suites)
  tensan_add_run_test(${suite} -m suite ${suite}_test)
endforeach()

set(programs "${PROJECT_SOURCE_DIR}/sanitizers/specimens/programs")
file(GLOB specimens CONFIGURE_DEPENDS ${programs}/*.c ${programs}/*.cpp ${programs}/*.f90 ${programs}/*.py)
foreach(specimen IN LISTS specimens)
  cmake_path(GET specimen STEM name)
  tensan_add_run_test(specimen.${name} specimen.py "${specimen}")
  set_property(TEST run.specimen.${name} APPEND PROPERTY LABELS specimen run_specimen)
endforeach()
