# Operators for the audit to find fault with: NAME_faulty, and its corrected twin NAME_fixed.

add_library(specimen_vendor SHARED vendor.cpp)
tensan_uninstrumented_target(specimen_vendor)

tensan_add_operator_check(specimen_operators NO_TESTS
  SOURCES errors.cpp memory.cpp results.cpp unseen.cpp LIBRARIES specimen_vendor OpenMP::OpenMP_CXX)
foreach(target specimen_operators_check specimen_operators_fuzzer)
  tensan_own_target(${target})
  tensan_favour_build_time(${target})
  target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}")
endforeach()
set_target_properties(specimen_operators_fuzzer PROPERTIES EXCLUDE_FROM_ALL ON)
add_dependencies(specimens specimen_operators_check)

# The full audit must report the operator as failing `check`, and pass it if that is skipped.
function(tensan_add_operator_specimen name check report)
  set(program $<TARGET_FILE:specimen_operators_check>)
  add_test(NAME specimen.${name}.faulty COMMAND "${expect}" 66
    "${report}.*check '${check}' failed for ${name}_faulty.*${ARGN}.*replay.* ${name}_faulty --case "
    ${program} ${name}_faulty)
  add_test(NAME specimen.${name}.fixed
    COMMAND "${expect}" 0 "^${name}_fixed +passed [^=]*passed$" ${program} ${name}_fixed
      --cases 60 --size 9000)
  # Exceptions: the `audit` scheduler also sees a changed input, and ASan always sees an overrun. A
  # stray access is undefined without guard pages, and a large machine exposes thread_scratch.
  if(NOT name MATCHES "^(changed_input|far_write|under_read|thread_scratch)$" AND
     NOT (name STREQUAL "overrun_output" AND "address" IN_LIST TENSAN_DETECTORS))
    add_test(NAME specimen.${name}.other_checks
      COMMAND "${expect}" 0 "1 of 1" ${program} ${name}_faulty --skip ${check} --cases 60 --size 9000)
  endif()
endfunction()

tensan_add_operator_specimen(overrun_output bounds
  "tensan: workspace-overflow.output 'out' .1 element of 4 bytes. .* at index 1.*memory.cpp")
tensan_add_operator_specimen(far_write bounds
  "tensan: workspace-overflow.workspace slice 'space' .* written past its end, at index 300000.*vendor.cpp")
tensan_add_operator_specimen(over_read bounds
  "tensan: workspace-overflow.input 'x' .* read past its end, at index 1.*vendor.cpp")
tensan_add_operator_specimen(under_read bounds
  "tensan: workspace-overflow.input 'x' .* read before its start, at index -1.*vendor.cpp")
tensan_add_operator_specimen(changed_input operands
  "tensan: undeclared-write.an input was changed: x is 0.*memory.cpp")
tensan_add_operator_specimen(other_tensor operands
  "tensan: undeclared-read.*not one of its operands.*SUMMARY: [^=]*memory.cpp")
tensan_add_operator_specimen(stale_scratch garbage
  "tensan: uninitialized-read.*what scratch memory held.*memory.cpp" "x=float32\\(\\)")
tensan_add_operator_specimen(stale_output garbage
  "tensan: uninitialized-read.*what the output's memory held.*memory.cpp")
tensan_add_operator_specimen(chunk_boundary values
  "tensan: wrong-result.out.4096. is.*results.cpp" "x=float32\\(4097,\\)")
tensan_add_operator_specimen(long_sum values
  "tensan: wrong-result.out is.*results.cpp" "x=float32\\(256,\\)")
tensan_add_operator_specimen(steep_kink gradients
  "tensan: wrong-gradient.*no slope on either side.*where the input is 0.*results.cpp")
tensan_add_operator_specimen(wrong_slope gradients
  "tensan: wrong-gradient.*finite differences give.*results.cpp")
tensan_add_operator_specimen(ignored_request gradients
  "tensan: wrong-gradient.under the requests .kAdd.*results.cpp")
tensan_add_operator_specimen(aliased_input in-place
  "tensan: wrong-result.with out in the memory of x.*results.cpp")
tensan_add_operator_specimen(thread_scratch "(threads|bounds)"
  "tensan: workspace-overflow.workspace slice 'slots' .* written past its end.*vendor.cpp.*unseen.cpp")
tensan_add_operator_specimen(sum_by_worker schedulers
  "tensan: wrong-result.*under engine=threaded:workers=.*results.cpp")
tensan_add_operator_specimen(unchecked_shape arguments
  "tensan: (workspace-overflow.input 'y'|uninitialized-read.*outside the operands).*errors.cpp")
tensan_add_operator_specimen(accepted_argument arguments
  "tensan: mishandled-error.*were accepted.*rate=-1.*errors.cpp")
tensan_add_operator_specimen(leak_on_failure allocations
  "tensan: mishandled-error.when allocation.*leaks.*errors.cpp")
tensan_add_operator_specimen(silent_failure allocations
  "tensan: mishandled-error.when allocation.*there is no error.*errors.cpp")

add_test(NAME specimen.empty_samples.faulty COMMAND "${expect}" 66
  "tensan: nothing-checked.no check tested empty_samples_faulty.*empty.*unseen.cpp.*FAILED"
  $<TARGET_FILE:specimen_operators_check> empty_samples_faulty --cases 20)
add_test(NAME specimen.empty_samples.fixed COMMAND "${expect}" 0 "to [0-9]+ elements: bounds.*1 of 1"
  $<TARGET_FILE:specimen_operators_check> empty_samples_fixed --cases 20)

get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES LABELS "specimen;operator_specimen")
