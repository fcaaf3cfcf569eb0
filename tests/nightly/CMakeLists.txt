tensan_add_python_suites(nightly findings script shards stages)
if("fuzzer" IN_LIST TENSAN_DETECTORS)
  tensan_add_python_suites(nightly fuzzing)
endif()
