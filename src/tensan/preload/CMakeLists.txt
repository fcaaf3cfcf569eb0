# The library that `tensan run` injects, and that a program may link as tensan::checker.
#
# It must load into any program, so it is never instrumented and depends on the C library alone. It
# has its own copies of the parts of diag and contracts that it uses, and of the C++ library.

if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  message(STATUS "tensan run needs x86-64; its library is not built")
  return()
endif()

get_target_property(diag_sources tensan_diag SOURCES)
list(FILTER diag_sources EXCLUDE REGEX
  "^(atomic_file|fork|fuzzing|symbols/(cached_symbols|libdw)|unwind/lib.*)\\.cpp$")
list(APPEND diag_sources unwind/libgcc.cpp)
list(TRANSFORM diag_sources PREPEND ../diag/)
get_target_property(contract_sources tensan_internal_contracts SOURCES)
list(TRANSFORM contract_sources PREPEND ../contracts/)
file(GLOB_RECURSE own_sources CONFIGURE_DEPENDS *.cpp)

add_library(tensan_checker SHARED ${own_sources} ${contract_sources} ${diag_sources})
add_library(tensan::checker ALIAS tensan_checker)
tensan_uninstrumented_target(tensan_checker)
set_target_properties(tensan_checker PROPERTIES
  EXPORT_NAME checker CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON UNITY_BUILD_MODE GROUP
  LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
set_property(GLOBAL APPEND PROPERTY TENSAN_EXPORTED_TARGETS tensan_checker)

# The checks of a call are compiled together, so that they can be inlined. Reports need no speed.
set_source_files_properties(${own_sources} ${contract_sources} PROPERTIES UNITY_GROUP checks)
set_source_files_properties(${diag_sources} PROPERTIES UNITY_GROUP reports)
set_source_files_properties(calls/stubs.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_options(tensan_checker PRIVATE
  -O3 -ftls-model=initial-exec -ffunction-sections -fdata-sections -fno-builtin-malloc -fno-builtin-calloc)
# Older releases of Valgrind give up on a process that has Clang's DWARF 5 in any library.
target_compile_options(tensan_checker PRIVATE $<$<CXX_COMPILER_ID:Clang>:-fdebug-default-version=4>)
target_link_libraries(tensan_checker PRIVATE
  tensan_internal_contract_records $<BUILD_INTERFACE:fmt::fmt-header-only>)
target_link_options(tensan_checker PRIVATE -static-libstdc++ -static-libgcc
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map"
  LINKER:--exclude-libs=ALL,--gc-sections,--as-needed,--no-undefined,-z,now)

# It has every BLAS symbol, so the linker would otherwise take the real library to be unused.
target_link_options(tensan_checker INTERFACE LINKER:--no-as-needed)
