tensan_require_package(GTest libgtest-dev)
include(GoogleTest)

add_library(tensan_test_support STATIC support/alone.cpp support/child.cpp support/main.cpp)
tensan_own_target(tensan_test_support)
target_include_directories(tensan_test_support PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(tensan_test_support PUBLIC tensan_diag GTest::gtest)
if(CMAKE_CROSSCOMPILING_EMULATOR)
  list(JOIN CMAKE_CROSSCOMPILING_EMULATOR "\",\"" emulator)
  target_compile_definitions(tensan_test_support PRIVATE "TENSAN_EMULATOR=\"${emulator}\"")
  target_link_options(tensan_test_support INTERFACE LINKER:--wrap=execv)
endif()

# CTest runs each case in a process of its own, so a sanitizer report fails the case it came from.
# Optimising the tests' own code would double its compile time, so only an OPTIMISED suite gets that.
function(tensan_add_suite name)
  cmake_parse_arguments(PARSE_ARGV 1 arg OPTIMISED "" "SOURCES;LIBRARIES")
  tensan_add_executable(${name}_test
    SOURCES ${arg_SOURCES} LIBRARIES tensan_test_support ${arg_LIBRARIES})
  if(NOT arg_OPTIMISED)
    target_compile_options(${name}_test PRIVATE -O0)
  endif()
  gtest_discover_tests(${name}_test TEST_PREFIX "${name}." NO_PRETTY_VALUES
    DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES LABELS ${name})
endfunction()

set(TENSAN_PYTHON_ENVIRONMENT
  "TENSAN=$<TARGET_FILE:tensan_cli>" "PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}/support")

add_subdirectory(base)
add_subdirectory(diag)
if(TARGET tensan_checker)
  add_subdirectory(checker)
  if(CMAKE_CROSSCOMPILING_EMULATOR)
    add_subdirectory(run/emulated)
  endif()
endif()
if(NOT TARGET tensan_engine)
  return()
endif()

add_library(tensan_test_engines STATIC support/engines.cpp)
tensan_own_target(tensan_test_engines)
target_link_libraries(tensan_test_engines PUBLIC tensan_test_support tensan_engine)

tensan_add_suite(engine
  SOURCES engine/async_test.cpp engine/context_test.cpp engine/error_test.cpp engine/hang_test.cpp
    engine/nested_wait_test.cpp engine/order_test.cpp engine/parallel_for_test.cpp
    engine/shuffle_test.cpp engine/worker_test.cpp
  LIBRARIES tensan_test_engines OpenMP::OpenMP_CXX)
if(NOT TARGET tensan_tensan)
  return()
endif()

tensan_add_suite(tensor
  SOURCES tensor/dlpack_test.cpp tensor/float16_test.cpp tensor/npy_header_test.cpp tensor/pool_test.cpp tensor/tensor_test.cpp
    tensor/fake_system.cpp tensor/fence_test.cpp tensor/full_scratch_test.cpp
    tensor/guarded_array_test.cpp tensor/workspace_test.cpp
  LIBRARIES tensan_test_engines tensan_tensan dlpack::dlpack)
target_link_options(tensor_test PRIVATE  # For tensor/fake_system.cpp.
  LINKER:--wrap=aligned_alloc,--wrap=_Znwm,--wrap=sysinfo,--wrap=madvise)
tensan_add_suite(lapack
  SOURCES lapack/call_test.cpp lapack/gesdd_test.cpp lapack/routines_test.cpp
  LIBRARIES tensan_test_engines tensan_tensan tensan_internal_contracts tensan::dep::lapacke)
target_link_options(lapack_test PRIVATE
  LINKER:--wrap=LAPACKE_dgeev_work,--wrap=LAPACKE_dgesdd_work,--wrap=LAPACKE_dsyevd_work)
tensan_add_suite(ops
  SOURCES ops/bipartite_matching_test.cpp ops/call_test.cpp ops/detection_test.cpp
    ops/functions_test.cpp ops/hard_input_test.cpp ops/index_copy_test.cpp ops/scalar_test.cpp
    ops/svd_test.cpp ops/tape_reuse_test.cpp ops/tape_test.cpp
    ops/dispatch_test.cpp ops/large_calls.cpp ops/linalg_test.cpp ops/views_test.cpp
  LIBRARIES tensan_test_engines tensan_check tensan::dep::hwy)
# The pool counts the same bytes under a sanitizer, and far more slowly.
if(NOT TENSAN_SANITIZERS)
  target_sources(ops_test PRIVATE ops/peak_memory_test.cpp)
endif()
tensan_add_suite(check
  SOURCES check/operators_test.cpp check/shrink_test.cpp check/silence_test.cpp
    check/starved_engine_test.cpp check/heap_test.cpp check/verdicts_test.cpp
    check/contracts_test.cpp check/excuses_test.cpp check/guards_test.cpp
  LIBRARIES tensan_check tensan::dep::openblas OpenMP::OpenMP_CXX)
target_compile_definitions(check_test PRIVATE "TENSAN_PROGRAM=\"$<TARGET_FILE:tensan_cli>\"")
tensan_add_suite(tasks
  SOURCES tasks/failures_test.cpp tasks/graph_test.cpp tasks/intake_test.cpp tasks/queues_test.cpp
  LIBRARIES tensan_check)
tensan_add_suite(races
  SOURCES races/audit_test.cpp races/graph_test.cpp races/lifetime_test.cpp
    races/missing_wait_test.cpp races/operators_test.cpp
    races/auditor_test.cpp races/executors_test.cpp races/fault_handler_test.cpp
    races/host_pointers_test.cpp races/memory_guard_test.cpp races/page_table_test.cpp
    races/pending_tasks_test.cpp races/tsan_reports_test.cpp
  LIBRARIES tensan_test_engines tensan_tensan)
tensan_add_suite(fork
  SOURCES fork/engine_test.cpp fork/libraries_test.cpp fork/load_test.cpp
  LIBRARIES tensan_test_engines tensan_tensan tensan::dep::openblas OpenMP::OpenMP_CXX)

# The cases that call BLAS, again on OpenBLAS's OpenMP build.
set(command fork_test --gtest_filter=ForkInLibraries*:ForkUnderLoad*:Blas*)
file(REAL_PATH "${TENSAN_openblas_LIBRARY}" openblas)
file(REAL_PATH "${TENSAN_lapacke_LIBRARY}" lapacke)
if(TENSAN_FOUND_openblas_openmp AND openblas STREQUAL lapacke)
  # LAPACKE is inside the linked OpenBLAS, so the library that replaces it must have LAPACKE too.
  file(STRINGS "${TENSAN_FOUND_openblas_openmp}" has_lapacke REGEX "^LAPACKE_" LIMIT_COUNT 1)
  if(NOT has_lapacke)
    set(command "${TENSAN_SKIP}" --always "an OpenMP build of OpenBLAS that includes LAPACKE")
  endif()
endif()
tensan_add_optional_test(fork.on_openmp_openblas NEEDS openblas_openmp COMMAND ${command})
target_link_options(fork_test PRIVATE LINKER:--enable-new-dtags)  # Let LD_LIBRARY_PATH come first.
cmake_path(GET TENSAN_FOUND_openblas_openmp PARENT_PATH folder)
set_tests_properties(fork.on_openmp_openblas PROPERTIES LABELS fork
  ENVIRONMENT "LD_LIBRARY_PATH=${folder};TENSAN_TEST_BLAS=openmp")

find_program(TENSAN_PYTHON python3 HINTS /usr/bin)
if(NOT TENSAN_PYTHON)
  message(FATAL_ERROR "The tests need Python 3. On Debian: apt-get install python3")
endif()

# Adds <suite>_test.py in this folder as the test <label>.<suite>, for each suite. With MODULE, they
# run in the Python that has that optional package.
function(tensan_add_python_suites label)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" MODULE "")
  set(python "${TENSAN_PYTHON}")
  if(arg_MODULE)
    set(python "${TENSAN_FOUND_${arg_MODULE}}")
  endif()
  foreach(suite IN LISTS arg_UNPARSED_ARGUMENTS)
    tensan_add_optional_test(${label}.${suite} NEEDS ${arg_MODULE}
      COMMAND "${python}" -B -m suite ${suite}_test WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
    set_tests_properties(${label}.${suite} PROPERTIES
      LABELS ${label} ENVIRONMENT "${TENSAN_PYTHON_ENVIRONMENT}")
  endforeach()
endfunction()

add_subdirectory(build)
add_subdirectory(cli)
add_subdirectory(contracts)
add_subdirectory(faults)
add_subdirectory(lapack/compile_fail)
add_subdirectory(nightly)
add_subdirectory(python)
add_subdirectory(report)
add_subdirectory(run)
add_subdirectory(schedule)
