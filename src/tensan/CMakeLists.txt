add_subdirectory(base)
add_subdirectory(findings)
add_subdirectory(diag)
if("checker" IN_LIST TENSAN_PARTS)
  add_subdirectory(contracts)
  add_subdirectory(checker)
  add_subdirectory(report)
  # It has one thread, so of the sanitizer presets only `fuzz`, which has ASan and UBSan, builds it.
  if(PROJECT_IS_TOP_LEVEL AND NOT TENSAN_WHEEL AND NOT TENSAN_PRESET MATCHES "^(asan|tsan|ubsan)$")
    add_subdirectory(nightly)
  endif()
  add_subdirectory(cli)
endif()
if("engine" IN_LIST TENSAN_PARTS)
  add_subdirectory(engine)
endif()
if(NOT "tensan" IN_LIST TENSAN_PARTS)
  return()
endif()

tensan_add_library(tensan
  HEADERS
    operator.h tensan.h
    lapack/gesdd.h lapack/types.h
    ops/call.h ops/int_list.h ops/params.h ops/record.h ops/registry.h ops/sampler.h ops/tape.h
    ops/detection/detection.h ops/elementwise/elementwise.h ops/indexing/indexing.h
    ops/layout/layout.h ops/linalg/linalg.h ops/network/network.h ops/ordering/ordering.h
    ops/reduction/reduction.h
    tensor/dlpack.h tensor/dtype.h tensor/float16.h tensor/npy.h tensor/scalar.h tensor/shape.h
    tensor/tensor.h tensor/tensor_view.h tensor/workspace.h)
set_target_properties(tensan_tensan PROPERTIES OUTPUT_NAME tensan UNITY_BUILD_MODE GROUP)
target_link_libraries(tensan_tensan
  PUBLIC tensan_engine
  PRIVATE tensan_internal_contracts tensan::dep::lapacke tensan::dep::openblas tensan::dep::hwy_contrib tensan::dep::hwy
    $<BUILD_INTERFACE:dlpack::dlpack>)

# Adds every source in some folders. A unity build compiles them as one.
function(tensan_add_folders group)
  list(TRANSFORM ARGN APPEND /*.cpp OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  target_sources(tensan_tensan PRIVATE ${sources})
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
endfunction()
tensan_add_folders(tensor tensor)
tensan_add_folders(lapack lapack)
tensan_add_folders(dispatch ops)
tensan_add_folders(support ops/support)
tensan_add_folders(arithmetic ops/elementwise ops/reduction)
tensan_add_folders(movement ops/layout ops/indexing ops/ordering)
tensan_add_folders(learning ops/network ops/detection)
tensan_add_folders(linalg ops/linalg)
target_compile_options(tensan_tensan PRIVATE ${TENSAN_FUZZ_ONLY_BRANCHES})
# simd.cpp includes itself once for each instruction set, so it cannot be in a unity build.
set_source_files_properties(ops/support/simd.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

tensan_add_library(check
  HEADERS check/check.h
  SOURCES
    check/allocations.cpp check/allowances.cpp check/arguments.cpp check/array.cpp check/audit.cpp
    check/case.cpp check/child.cpp check/compare.cpp check/differences.cpp check/driver.cpp check/gradients.cpp
    check/guard_faults.cpp check/heap.cpp check/memory.cpp check/reach.cpp check/schedulers.cpp
    check/shrink.cpp check/subject.cpp check/team.cpp check/threads.cpp check/values.cpp)
target_link_libraries(tensan_check PUBLIC tensan_tensan)
target_compile_options(tensan_check PRIVATE ${TENSAN_FUZZ_WITHOUT_COVERAGE})

# The audit sees the heap through the wrappers in heap.cpp.
file(STRINGS check/heap.cpp wrapped REGEX "^WRAP\\(")
list(TRANSFORM wrapped REPLACE "^WRAP\\(([A-Za-z0-9_]+),.*" "--wrap=\\1")
list(FILTER wrapped INCLUDE REGEX "^--wrap=")
list(JOIN wrapped "," wrapped)
target_link_options(tensan_check INTERFACE "LINKER:${wrapped},--undefined=__wrap_malloc")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS check/heap.cpp)
set_source_files_properties(check/heap.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_subdirectory(ops_cli)

# The library from which tensan_add_operator_check builds its fuzzers.
tensan_add_library(internal_fuzz_target SOURCES check/entry/fuzz_target.cpp)
target_link_libraries(tensan_internal_fuzz_target PUBLIC tensan_check)
tensan_add_library(internal_replay_main SOURCES check/entry/replay_main.cpp)
target_link_libraries(tensan_internal_replay_main PUBLIC tensan_diag)
