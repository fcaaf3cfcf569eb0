# core/ holds the checker's state, as plain classes. Its tests build it again, with the sanitizers.
tensan_add_shared_sources(checker_core
  core/arena.cpp core/arguments.cpp core/block_map.cpp core/call_traits.cpp core/elf.cpp
  core/glibc_chunk.cpp core/guard_budget.cpp core/guarded_heap.cpp core/python_frames.cpp
  core/quick_unwinder.cpp core/routine_names.cpp core/script_store.cpp core/stack_cache.cpp
  core/stack_store.cpp core/stand_in.cpp core/symbol_table.cpp core/thread_registry.cpp)

# The library that `tensan run` injects, and that a program may link as tensan::checker. It must load
# into any program, so it is never instrumented, and it has its own copy of the C++ library.
function(tensan_injected_target target)
  tensan_uninstrumented_target(${target})
  set_target_properties(${target} PROPERTIES
    CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON UNITY_BUILD_BATCH_SIZE 0)
  target_compile_options(${target} PRIVATE
    -ftls-model=initial-exec -ffunction-sections -fdata-sections
    # Older releases of Valgrind give up on a process that has Clang's DWARF 5 in any library.
    $<$<CXX_COMPILER_ID:Clang>:-fdebug-default-version=4>)
  target_link_libraries(${target} PRIVATE $<BUILD_INTERFACE:fmt::fmt-header-only>)
endfunction()

# The code that the checker needs to write a report.
add_library(tensan_checker_reports OBJECT)
tensan_injected_target(tensan_checker_reports)
tensan_compile_sources(tensan_checker_reports base sys findings diag libgcc_unwinder addr2line_lookup)
target_compile_options(tensan_checker_reports PRIVATE -O2)

add_library(tensan_checker_trampolines OBJECT interpose/arch/${TENSAN_PROCESSOR}.S)
add_dependencies(tensan_checker_trampolines generated_contracts)
target_include_directories(tensan_checker_trampolines PRIVATE
  "${PROJECT_SOURCE_DIR}/src" "${PROJECT_BINARY_DIR}/generated")
set_property(TARGET tensan_checker_trampolines PROPERTY COMPILE_OPTIONS "")  # The folder's are for C++.

# The checks. A unity build compiles them as one file, so that a call's checks can be inlined.
file(GLOB_RECURSE interposers CONFIGURE_DEPENDS interpose/*.cpp)
add_library(tensan_checker SHARED ${interposers}
  $<TARGET_OBJECTS:tensan_checker_reports> $<TARGET_OBJECTS:tensan_checker_trampolines>)
add_library(tensan::checker ALIAS tensan_checker)
tensan_injected_target(tensan_checker)
tensan_compile_sources(tensan_checker checker_core contracts)
set_target_properties(tensan_checker PROPERTIES
  EXPORT_NAME checker LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/interpose/exports.map")
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set_target_properties(tensan_checker PROPERTIES UNITY_BUILD ON)
endif()
set_property(GLOBAL APPEND PROPERTY TENSAN_EXPORTED_TARGETS tensan_checker)
target_compile_options(tensan_checker PRIVATE -O3 -fno-builtin-malloc -fno-builtin-calloc)
target_link_libraries(tensan_checker PRIVATE tensan_internal_contract_records)
target_link_options(tensan_checker PRIVATE -static-libstdc++ -static-libgcc
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/interpose/exports.map"
  LINKER:--wrap=_Unwind_Find_FDE  # interpose/runtime/frame_tables.cpp says why.
  LINKER:--exclude-libs=ALL,--gc-sections,--as-needed,--no-undefined,-z,now)

# The checker defines every BLAS symbol, so --as-needed would drop the real library as unused.
target_link_options(tensan_checker INTERFACE LINKER:--no-as-needed)

add_subdirectory(launcher)
