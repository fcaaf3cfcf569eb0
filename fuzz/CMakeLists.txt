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
else()
  target_link_libraries(tensan_fuzz_support INTERFACE tensan_internal_replay_main)
endif()

# The harnesses are libraries so that the specimens' fuzzers can point them at faulty code.
add_library(tensan_fuzz_harnesses STATIC lapack_harness.cpp workspace_harness.cpp)
tensan_own_target(tensan_fuzz_harnesses)
target_include_directories(tensan_fuzz_harnesses PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(tensan_fuzz_harnesses PUBLIC tensan_check PRIVATE tensan_internal_contracts fmt::fmt)

add_subdirectory(contracts)

add_custom_target(fuzzers)
file(GLOB sources CONFIGURE_DEPENDS *_fuzzer.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  set(harness tensan_fuzz_harnesses)
  if(name STREQUAL "contract_fuzzer")
    set(harness tensan_contract_reference)
  endif()
  tensan_add_executable(${name} SOURCES ${source} LIBRARIES tensan_fuzz_support ${harness})
  add_dependencies(fuzzers ${name})

  file(GLOB corpus CONFIGURE_DEPENDS corpus/${name}/*)
  add_test(NAME corpus.${name} COMMAND ${name} -runs=1 ${corpus})
  set_tests_properties(corpus.${name} PROPERTIES LABELS corpus)
endforeach()
