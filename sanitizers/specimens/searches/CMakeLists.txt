# Each fuzzer's harness, pointed at a fault, must find it from an empty corpus. The fuzzer itself is
# the corrected twin.

function(tensan_add_search subject report)
  set(fuzzer ${subject}_fuzzer)
  set(target specimen_${subject}_search)
  tensan_harness_of(${fuzzer} harness)
  tensan_add_executable(${target} SOURCES ${subject}.cpp LIBRARIES tensan_fuzz_support ${harness} ${ARGN})
  if(NOT "fuzzer" IN_LIST TENSAN_DETECTORS)
    set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON)
    return()
  endif()
  add_test(NAME specimen.${fuzzer}.search COMMAND "${expect}" 66 "${report}.*Test unit written"
    $<TARGET_FILE:${target}> -seed=1 -runs=1000000 -max_len=128 -len_control=0 -error_exitcode=66
    -exact_artifact_path=${subject}.input)
  set_tests_properties(specimen.${fuzzer}.search PROPERTIES LABELS "specimen;fuzzer_specimen" TIMEOUT 300)
  add_dependencies(fuzzers ${target})
  add_dependencies(specimens ${target})
endfunction()

if(TARGET contract_fuzzer)
  tensan_add_search(contract "wrong-result.*touches element [0-9]+ of rwork")
elseif("fuzzer" IN_LIST TENSAN_DETECTORS)
  tensan_add_optional_test(specimen.contract_fuzzer.search NEEDS ${TENSAN_CONTRACT_NEEDS})
  set_tests_properties(specimen.contract_fuzzer.search PROPERTIES LABELS "specimen;fuzzer_specimen")
endif()
tensan_add_search(engine "wrong-result.*departs from the sequential model")
tensan_add_search(lapack "workspace-overflow.*slice 'rwork'" tensan_specimen_support)
tensan_add_search(log "wrong-result.*when it is read in blocks")
tensan_add_search(npy "wrong-result.*loads with other values")
tensan_add_search(operator "workspace-overflow.*slice 'scratch'" tensan_specimen_support)
tensan_add_search(options "wrong-result.*do not read back")
tensan_add_search(suppressions "wrong-result.*should match")
tensan_add_search(workspace "workspace-overflow.*slice 'scratch'" tensan_specimen_support)
