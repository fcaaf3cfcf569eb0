# The libraries under test are not instrumented, so the results are the same in every preset.
if(NOT TENSAN_SANITIZERS)
  tensan_add_optional_test(contracts.agree_with_reference NEEDS ${TENSAN_CONTRACT_NEEDS}
    COMMAND contract_survey 12)

  # Some releases of OpenBLAS crash on any batched product, which says nothing about the contracts.
  set(left_out "")
  try_run(probe_status is_built SOURCES "${CMAKE_CURRENT_SOURCE_DIR}/batch_probe.cpp" NO_CACHE
    LINK_OPTIONS LINKER:--no-as-needed LINK_LIBRARIES "${TENSAN_openblas_LIBRARY}")
  if(is_built AND NOT probe_status EQUAL 0)
    set(left_out --no-batches)
    tensan_add_optional_test(contracts.batches_agree_with_openblas
      COMMAND "${TENSAN_SKIP}" --always "an OpenBLAS that passes fuzz/contracts/batch_probe.cpp")
    set_tests_properties(contracts.batches_agree_with_openblas PROPERTIES LABELS contracts)
  endif()
  tensan_add_optional_test(contracts.agree_with_openblas NEEDS ${TENSAN_CONTRACT_NEEDS}
    COMMAND contract_survey --extensions ${left_out} --against "${TENSAN_openblas_LIBRARY}" 12)
  set_tests_properties(contracts.agree_with_reference contracts.agree_with_openblas PROPERTIES
    LABELS contracts ENVIRONMENT OPENBLAS_NUM_THREADS=1)
endif()

if(NOT TENSAN_FOUND_ffi)
  return()
endif()
cmake_path(GET TENSAN_FOUND_ffi PARENT_PATH folder)
find_path(ffi_headers ffi.h HINTS "${folder}/../include" NO_CACHE REQUIRED)

add_library(tensan_contract_trials STATIC contents.cpp invoke.cpp samples.cpp trial.cpp)
set_source_files_properties(samples.cpp PROPERTIES
  COMPILE_OPTIONS "-O0;-g0;-Wno-shadow;-Wno-conversion;-fno-sanitize=all" SKIP_UNITY_BUILD_INCLUSION ON)
tensan_own_target(tensan_contract_trials)
target_include_directories(tensan_contract_trials PUBLIC "${PROJECT_SOURCE_DIR}")
target_include_directories(tensan_contract_trials SYSTEM PRIVATE "${ffi_headers}")
target_link_libraries(tensan_contract_trials PUBLIC tensan_internal_contracts PRIVATE "${TENSAN_FOUND_ffi}")

tensan_list_missing(missing ${TENSAN_CONTRACT_NEEDS})
if(missing)
  return()
endif()

# OpenBLAS reads past arrays, so extents are verified against the reference libraries. A program
# that links this must not link another BLAS.
add_library(tensan_contract_reference STATIC harness.cpp reference.cpp)
tensan_own_target(tensan_contract_reference)
target_link_libraries(tensan_contract_reference
  PUBLIC tensan_contract_trials PRIVATE fmt::fmt ${CMAKE_DL_LIBS})
target_link_options(tensan_contract_reference INTERFACE
  LINKER:--export-dynamic-symbol=xerbla_,--export-dynamic-symbol=LAPACKE_xerbla)
target_compile_definitions(tensan_contract_reference PRIVATE
  "TENSAN_REFERENCE_BLAS=\"${TENSAN_FOUND_reference_blas}\""
  "TENSAN_REFERENCE_CBLAS=\"${TENSAN_FOUND_reference_cblas}\""
  "TENSAN_REFERENCE_LAPACK=\"${TENSAN_FOUND_reference_lapack}\""
  "TENSAN_REFERENCE_LAPACKE=\"${TENSAN_FOUND_reference_lapacke}\"")

tensan_add_executable(contract_survey SOURCES survey.cpp LIBRARIES tensan_contract_reference CLI11::CLI11)
