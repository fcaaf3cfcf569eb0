# Settings for tensan's own targets. None of them reaches a consumer.

set(TENSAN_FMT fmt::fmt)

set(TENSAN_WARNINGS
  -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wsign-conversion -Wnon-virtual-dtor
  -Wold-style-cast -Woverloaded-virtual -Wimplicit-fallthrough -Wundef)
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  list(APPEND TENSAN_WARNINGS -Wthread-safety)
endif()
if(TENSAN_WERROR)
  list(APPEND TENSAN_WARNINGS -Werror)
endif()

# Applies tensan's own build settings to a target, except for the sanitizer flags.
function(tensan_plain_target target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF POSITION_INDEPENDENT_CODE ON)
  target_compile_options(${target} PRIVATE ${TENSAN_WARNINGS})
endfunction()

# Turns instrumentation off, for code that runs during the build or inside other programs.
function(tensan_uninstrumented_target target)
  tensan_plain_target(${target})
  target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}/src")
  target_compile_definitions(${target} PRIVATE TENSAN_CHECKED=0)
  target_compile_options(${target} PRIVATE -fno-sanitize=all)
  target_link_options(${target} PRIVATE -fno-sanitize=all)
endfunction()

function(tensan_own_target target)
  tensan_plain_target(${target})
  target_compile_options(${target} PRIVATE ${TENSAN_OWN_SANITIZER_FLAGS})
  target_compile_definitions(${target} PRIVATE
    TENSAN_CHECKED=$<BOOL:${TENSAN_CHECKED}>
    $<$<BOOL:${TENSAN_CHECKED}>:_GLIBCXX_ASSERTIONS>)
endfunction()

# A library that is exported as tensan::<name>. Only its HEADERS are public.
function(tensan_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "HEADERS;SOURCES")
  set(target tensan_${name})
  add_library(${target} STATIC ${arg_SOURCES})
  add_library(tensan::${name} ALIAS ${target})
  tensan_own_target(${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  set_property(GLOBAL APPEND PROPERTY TENSAN_EXPORTED_TARGETS ${target})
  if(arg_HEADERS)
    target_sources(${target} PUBLIC
      FILE_SET HEADERS BASE_DIRS "${PROJECT_SOURCE_DIR}/src" FILES ${arg_HEADERS})
  endif()
  target_link_libraries(${target} PRIVATE ${TENSAN_FMT})
  # A worker's stack is finite, and an unoptimised frame can be far larger than its source suggests.
  target_compile_options(${target} PRIVATE -Wframe-larger-than=32768)
endfunction()

# A library on top of diag that only tensan's own programs link. It is not installed.
function(tensan_add_private_library name)
  set(target tensan_internal_${name})
  add_library(${target} STATIC ${ARGN})
  tensan_own_target(${target})
  target_link_libraries(${target} PUBLIC tensan_diag PRIVATE ${TENSAN_FMT})
endfunction()

# Names sources that are compiled twice: into the libraries, with their sanitizers, and without any
# into the checker. A target gets them with tensan_compile_sources.
function(tensan_add_shared_sources name)
  list(TRANSFORM ARGN PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/" OUTPUT_VARIABLE sources)
  set_property(GLOBAL PROPERTY TENSAN_${name}_SOURCES ${sources})
endfunction()

function(tensan_compile_sources target)
  foreach(name IN LISTS ARGN)
    get_property(sources GLOBAL PROPERTY TENSAN_${name}_SOURCES)
    target_sources(${target} PRIVATE ${sources})
  endforeach()
endfunction()

# For code whose speed does not matter. Optimising it is two fifths of its instrumented compile time.
function(tensan_favour_build_time target)
  if(TENSAN_SANITIZERS OR TENSAN_COVERAGE)
    target_compile_options(${target} PRIVATE -O0)
  endif()
endfunction()

# Coverage costs a fuzzer time. Code that judges a result needs none, and the values that the engine and
# the operators compare are not bytes of the input, so their branches are enough.
if("fuzzer" IN_LIST TENSAN_SANITIZERS)
  set(TENSAN_FUZZ_WITHOUT_COVERAGE -fno-sanitize=fuzzer-no-link)
  set(TENSAN_FUZZ_ONLY_BRANCHES -fno-sanitize-coverage=trace-cmp,indirect-calls,stack-depth)
endif()

function(tensan_add_executable target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${target} ${arg_SOURCES})
  tensan_own_target(${target})
  target_link_libraries(${target} PRIVATE ${arg_LIBRARIES} ${TENSAN_FMT})
endfunction()
