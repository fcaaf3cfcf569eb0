add_test(NAME contracts.generator COMMAND "${TENSAN_PYTHON}" -B -m unittest generator_test
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
set_tests_properties(contracts.generator PROPERTIES
  LABELS contracts ENVIRONMENT
  "GENERATOR=$<TARGET_FILE:contract_generator>;LAPACK_HEADER=${TENSAN_lapacke_INCLUDE_DIR}/lapack.h")
