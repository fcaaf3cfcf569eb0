# A specimen is a program with one deliberate fault, run as `PROGRAM faulty`, and a corrected twin,
# run as `PROGRAM fixed`. The first must be reported, and the second must be silent.

set(expect "${PROJECT_SOURCE_DIR}/tests/support/expect")
add_custom_target(specimens)  # Everything that the tests labelled `specimen` run.

add_library(tensan_specimen_support STATIC faulty_matching.cpp faulty_zgesdd.cpp)
tensan_own_target(tensan_specimen_support)
target_include_directories(tensan_specimen_support PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(tensan_specimen_support PUBLIC tensan_tensan tensan::dep::lapacke)

# main() is a separate library, because the specimens' fuzzers use the fuzzing engine's main().
add_library(tensan_specimen_main OBJECT main.cpp)
tensan_own_target(tensan_specimen_main)
target_link_libraries(tensan_specimen_main PUBLIC tensan_specimen_support)

# The specimen is tested if the build has the detector that it NEEDS.
function(tensan_add_specimen name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "NEEDS;REPORT;STATUS;OPTIONS" "LIBRARIES")
  set(target specimen_${name})
  tensan_add_executable(${target}
    SOURCES ${name}.cpp LIBRARIES tensan_specimen_main ${arg_LIBRARIES})
  if(arg_NEEDS AND NOT arg_NEEDS IN_LIST TENSAN_DETECTORS)
    set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON)
    return()
  endif()
  add_dependencies(specimens ${target})
  if(NOT DEFINED arg_STATUS)
    set(arg_STATUS 66)
  endif()
  add_test(NAME specimen.${name}.faulty
    COMMAND "${expect}" ${arg_STATUS} "${arg_REPORT}" $<TARGET_FILE:${target}> faulty)
  add_test(NAME specimen.${name}.fixed COMMAND "${expect}" 0 "^$" $<TARGET_FILE:${target}> fixed)
  set_tests_properties(specimen.${name}.faulty specimen.${name}.fixed PROPERTIES
    LABELS "${labels}" ENVIRONMENT "TENSAN_OPTIONS=${arg_OPTIONS}")
endfunction()

set(labels specimen)

# Faults from real runtimes.
tensan_add_specimen(rounded_workspace NEEDS fences
  REPORT "tensan: workspace-overflow.*slice 'scratch'.*SUMMARY: tensan: [^ ]* [^ ]*faulty_matching")
tensan_add_specimen(narrow_rwork NEEDS fences
  REPORT "tensan: workspace-overflow.*slice 'rwork'.*faulty_zgesdd.cpp")
tensan_add_specimen(narrow_rwork_span STATUS 2
  REPORT "zgesdd argument 13 .rwork. needs 4650 doubles.*element type wrong")
tensan_add_specimen(narrow_rwork_cast NEEDS address
  REPORT "tensan: blas-short-array.*rwork.*18600 bytes.*narrow_rwork_cast.cpp")

# These install the crash handler, and die by their signals.
set(small_stacks worker_stack_kb=512)
tensan_add_specimen(large_frame OPTIONS ${small_stacks} STATUS 139 REPORT
  "tensan: stack-overflow.*'index_copy_backward'.*taken by [^ ]*large_frame.cpp.*: 70. KiB.*worker_stack_kb")
add_test(NAME specimen.large_frame.naive COMMAND "${expect}" 0 "^$" $<TARGET_FILE:specimen_large_frame> faulty)
set_tests_properties(specimen.large_frame.naive PROPERTIES
  LABELS specimen ENVIRONMENT TENSAN_OPTIONS=engine=naive:${small_stacks})
tensan_add_specimen(unmapped_input STATUS 139
  REPORT "tensan: crash.*not mapped.*'decode' was pushed.*SUMMARY: tensan: crash [^ ]*unmapped_input.cpp")

# The engine's findings. The nightly runs each of these, and the races below, 100 times.
set(labels specimen engine_specimen)
tensan_add_specimen(lost_error STATUS 0 REPORT "tensan: lost-error.*'checkpoint'.*lost_error.cpp")
tensan_add_specimen(wait_in_task REPORT "tensan: wait-in-task.*'normalize'.*wait_in_task.cpp")

tensan_add_specimen(hang OPTIONS hang_timeout_s=0.25 REPORT "tensan: hang.*'load'.*'train'.*hang.cpp")
tensan_add_specimen(undeclared_read OPTIONS engine=audit
  REPORT "tensan: undeclared-read.*'forward' reads 'weights'.*SUMMARY: .*undeclared_read.cpp")
tensan_add_specimen(undeclared_write OPTIONS engine=audit LIBRARIES tensan::dep::openblas
  REPORT "tensan: undeclared-write.*'accumulate' writes 'sums'.*libopenblas.*undeclared_write.cpp")
set(report "tensan: missing-wait.*for task 'index_copy'")
if("thread" IN_LIST TENSAN_SANITIZERS) # TSan looks at an access before it is made.
  set(report "(${report}|data race.*task 'index_copy')")
endif()
tensan_add_specimen(missing_wait OPTIONS engine=audit REPORT "${report}.*SUMMARY: .*missing_wait.cpp")
tensan_add_specimen(wrong_order OPTIONS engine=shuffle:seed=0 STATUS 2
  REPORT "TENSAN_OPTIONS=engine=shuffle:seed=0.*the file is not open")

# Races that TSan finds only with the audit's help.
set(audit NEEDS thread OPTIONS engine=audit:workers=1)
tensan_add_specimen(missing_dependency ${audit} REPORT "data race.*task 'consume'.*task 'produce'")
tensan_add_specimen(distant_dependency ${audit} REPORT "data race.*task 'consume'.*task 'produce'")
tensan_add_specimen(read_before_wait ${audit} REPORT "data race.*before_wait.cpp.*task 'add up'")
tensan_add_specimen(busy_tasks ${audit} LIBRARIES OpenMP::OpenMP_CXX tensan::dep::openblas
  REPORT "data race.*task 'second'.*task 'first'")

# These show that each sanitizer is active.
set(labels specimen)
tensan_add_specimen(heap_overflow NEEDS address REPORT "heap-buffer-overflow.*heap_overflow.cpp")
tensan_add_specimen(pooled_use_after_free NEEDS address
  REPORT "use-after-poison.*pooled_use_after_free.cpp")
tensan_add_specimen(leak NEEDS address REPORT "LeakSanitizer.*leak.cpp")
tensan_add_specimen(signed_overflow NEEDS undefined REPORT "signed-integer-overflow.*overflow.cpp")
tensan_add_specimen(unsigned_wrap NEEDS integer REPORT "unsigned-integer-overflow.*wrap.cpp")
tensan_add_specimen(truncation NEEDS integer REPORT "implicit-.*-truncation.*truncation.cpp")
tensan_add_specimen(task_race NEEDS thread OPTIONS workers=2 REPORT "data race.*memset.*race.h")
tensan_add_specimen(forked_child_race NEEDS thread OPTIONS workers=2 REPORT "data race.*race.h")
tensan_add_specimen(openmp_race NEEDS thread LIBRARIES OpenMP::OpenMP_CXX
  REPORT "data race.*openmp_race.cpp")

add_subdirectory(searches)
add_subdirectory(operators)

# A missing edge in another task runtime, which <tensan/task_audit.h> shows to TSan.
tensan_add_executable(specimen_pool SOURCES runtimes/pool.cpp
  LIBRARIES tensan::task_audit tensan_sanitize Threads::Threads)
target_compile_options(specimen_pool PRIVATE -O0)
add_dependencies(specimens specimen_pool)
add_test(NAME specimen.pool.fixed COMMAND "${expect}" 0 "^$" $<TARGET_FILE:specimen_pool> declared)
set_tests_properties(specimen.pool.fixed PROPERTIES LABELS "specimen;engine_specimen")
if("thread" IN_LIST TENSAN_DETECTORS)
  add_test(NAME specimen.pool.faulty COMMAND "${expect}" 66 "data race.*pool.cpp" $<TARGET_FILE:specimen_pool>)
  set_tests_properties(specimen.pool.faulty PROPERTIES LABELS "specimen;engine_specimen")
endif()
