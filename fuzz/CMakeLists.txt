# Fuzz targets link $LIB_FUZZING_ENGINE if it is set, and otherwise libFuzzer. In a build without
# either they get a main() that replays files, so every preset runs the corpora as tests.

set(LIB_FUZZING_ENGINE "" CACHE STRING "Linker arguments that supply a fuzzing engine")
if(DEFINED ENV{LIB_FUZZING_ENGINE})
  set_property(CACHE LIB_FUZZING_ENGINE PROPERTY VALUE "$ENV{LIB_FUZZING_ENGINE}")
endif()

add_library(tensan_fuzz_support OBJECT support.cpp)
tensan_own_target(tensan_fuzz_support)
target_include_directories(tensan_fuzz_support PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(tensan_fuzz_support PUBLIC tensan_diag)
if(LIB_FUZZING_ENGINE)
  separate_arguments(engine_arguments NATIVE_COMMAND "${LIB_FUZZING_ENGINE}")
  target_link_libraries(tensan_fuzz_support INTERFACE ${engine_arguments})
elseif("fuzzer" IN_LIST TENSAN_SANITIZERS)
  target_link_options(tensan_fuzz_support INTERFACE -fsanitize=fuzzer)
  target_compile_definitions(tensan_fuzz_support PRIVATE TENSAN_LINKS_LIBFUZZER)
else()
  target_link_libraries(tensan_fuzz_support INTERFACE tensan_internal_replay_main)
endif()

# The harnesses are libraries so that the specimens' fuzzers can point them at faulty code.
add_library(tensan_fuzz_harnesses STATIC
  engine_harness.cpp lapack_harness.cpp npy_harness.cpp workspace_harness.cpp)
tensan_own_target(tensan_fuzz_harnesses)
target_include_directories(tensan_fuzz_harnesses PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(tensan_fuzz_harnesses PUBLIC tensan_check PRIVATE tensan_internal_contracts fmt::fmt)

add_library(tensan_operator_harness OBJECT operator_mutator.cpp)
tensan_own_target(tensan_operator_harness)
target_link_libraries(tensan_operator_harness PUBLIC tensan_check)

add_library(tensan_parser_harnesses STATIC parsers/log.cpp parsers/options.cpp parsers/suppressions.cpp)
tensan_own_target(tensan_parser_harnesses)
target_include_directories(tensan_parser_harnesses PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(tensan_parser_harnesses PUBLIC tensan_internal_report PRIVATE fmt::fmt)

file(GLOB sources CONFIGURE_DEPENDS *_fuzzer.cpp)
if(TENSAN_BUILD_TESTS)
  set(TENSAN_CONTRACT_NEEDS ffi reference_blas reference_cblas reference_lapack reference_lapacke
    CACHE INTERNAL "The optional packages that it takes to try the contracts")
  add_subdirectory(contracts)
  tensan_list_missing(missing ${TENSAN_CONTRACT_NEEDS})
  if(missing)
    tensan_add_optional_test(corpus.contract_fuzzer NEEDS ${TENSAN_CONTRACT_NEEDS})
    set_tests_properties(corpus.contract_fuzzer PROPERTIES LABELS corpus)
  endif()
endif()
if(NOT TARGET tensan_contract_reference)
  list(FILTER sources EXCLUDE REGEX /contract_fuzzer)
endif()

# Sets `out` to the library that has a fuzzer's harness.
function(tensan_harness_of fuzzer out)
  set(${out} tensan_fuzz_harnesses PARENT_SCOPE)
  if(fuzzer STREQUAL "contract_fuzzer")
    set(${out} tensan_contract_reference PARENT_SCOPE)
  elseif(fuzzer STREQUAL "operator_fuzzer")
    set(${out} tensan_operator_harness PARENT_SCOPE)
  elseif(fuzzer MATCHES "^(log|options|suppressions)_fuzzer$")
    set(${out} tensan_parser_harnesses PARENT_SCOPE)
  endif()
endfunction()

add_custom_target(fuzzers)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  tensan_harness_of(${name} harness)
  tensan_add_executable(${name} SOURCES ${source} LIBRARIES tensan_fuzz_support ${harness})
  add_dependencies(fuzzers ${name})

  file(GLOB corpus CONFIGURE_DEPENDS corpus/${name}/*)
  add_test(NAME corpus.${name} COMMAND ${name} -runs=1 ${corpus})
  set_tests_properties(corpus.${name} PROPERTIES LABELS corpus)
endforeach()
