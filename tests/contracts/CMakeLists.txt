add_test(NAME contracts.generator COMMAND "${TENSAN_PYTHON}" -B -m unittest generator_test
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
set_tests_properties(contracts.generator PROPERTIES
  LABELS contracts ENVIRONMENT
  "GENERATOR=$<TARGET_FILE:contract_generator>;LAPACK_HEADER=${TENSAN_lapacke_INCLUDE_DIR}/lapack.h")

# This library compiles only if the table agrees with the system's prototypes.
get_property(table GLOBAL PROPERTY TENSAN_CONTRACT_TABLE)
set(headers "${CMAKE_CURRENT_SOURCE_DIR}/prototype_headers.h")
add_custom_command(OUTPUT prototypes.def BYPRODUCTS declarations.ii
  COMMAND "${CMAKE_CXX_COMPILER}" -x c++ -E -P "-I${TENSAN_openblas_INCLUDE_DIR}"
    "-I${TENSAN_lapacke_INCLUDE_DIR}" -w "${headers}" -o declarations.ii
  COMMAND contract_generator --prototypes declarations.ii . ${table}
  DEPENDS contract_generator "${headers}" ${table} VERBATIM)
add_custom_target(generated_prototypes DEPENDS prototypes.def)
add_library(contract_prototypes OBJECT prototypes.cpp)
tensan_uninstrumented_target(contract_prototypes)
add_dependencies(contract_prototypes generated_prototypes)
target_include_directories(contract_prototypes PRIVATE "${PROJECT_SOURCE_DIR}" "${CMAKE_CURRENT_BINARY_DIR}")
target_include_directories(contract_prototypes SYSTEM PRIVATE
  "${TENSAN_openblas_INCLUDE_DIR}" "${TENSAN_lapacke_INCLUDE_DIR}")
