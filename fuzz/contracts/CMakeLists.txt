tensan_import_library(ffi HEADER ffi.h PACKAGE libffi-dev)

add_library(tensan_contract_trials STATIC contents.cpp invoke.cpp samples.cpp trial.cpp)
set_source_files_properties(samples.cpp PROPERTIES
  COMPILE_OPTIONS "-O0;-g0;-Wno-shadow;-Wno-conversion;-fno-sanitize=all" SKIP_UNITY_BUILD_INCLUSION ON)
tensan_own_target(tensan_contract_trials)
target_include_directories(tensan_contract_trials PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(tensan_contract_trials PUBLIC tensan_internal_contracts PRIVATE tensan::dep::ffi)

# OpenBLAS reads past arrays, so extents are verified against the reference libraries. A program
# that links this must not link another BLAS.
add_library(tensan_contract_reference STATIC harness.cpp reference.cpp)
tensan_own_target(tensan_contract_reference)
target_link_libraries(tensan_contract_reference
  PUBLIC tensan_contract_trials PRIVATE fmt::fmt ${CMAKE_DL_LIBS})
target_link_options(tensan_contract_reference INTERFACE
  LINKER:--export-dynamic-symbol=xerbla_,--export-dynamic-symbol=LAPACKE_xerbla)
foreach(library blas lapack)
  tensan_find_blas_build(${library} ${library} lib${library}.so.3 lib${library}3)
endforeach()
target_compile_definitions(tensan_contract_reference PRIVATE
  "TENSAN_REFERENCE_BLAS=\"${TENSAN_BLAS_BUILD_blas}\""
  "TENSAN_REFERENCE_LAPACK=\"${TENSAN_BLAS_BUILD_lapack}\""
  "TENSAN_LAPACKE=\"${TENSAN_lapacke_LIBRARY}\"")

tensan_add_executable(contract_survey SOURCES survey.cpp LIBRARIES tensan_contract_reference CLI11::CLI11)

# The libraries that it tries are not instrumented, so it finds the same in every preset.
if(TENSAN_SANITIZERS)
  return()
endif()
add_test(NAME contracts.agree_with_reference COMMAND contract_survey 12)
add_test(NAME contracts.agree_with_openblas
  COMMAND contract_survey --extensions --against "${TENSAN_openblas_LIBRARY}" 12)
set_tests_properties(contracts.agree_with_reference contracts.agree_with_openblas PROPERTIES
  LABELS contracts ENVIRONMENT OPENBLAS_NUM_THREADS=1)
