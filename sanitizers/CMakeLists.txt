# Turns TENSAN_SANITIZERS into the target tensan_sanitize, which every tensan library passes on to
# whatever links it: compile and link flags, and the default options and suppressions in this
# folder. Those are compiled in, so they hold however a program is started.

add_library(tensan_sanitize INTERFACE)
set_target_properties(tensan_sanitize PROPERTIES EXPORT_NAME internal_sanitize)
set(TENSAN_SANITIZER_TARGETS tensan_sanitize PARENT_SCOPE)
set_target_properties(tensan_sanitize PROPERTIES
  TENSAN_SANITIZERS "${TENSAN_SANITIZERS}" EXPORT_PROPERTIES TENSAN_SANITIZERS)
add_library(tensan::internal_sanitize ALIAS tensan_sanitize)
if(NOT TENSAN_SANITIZERS)
  return()
endif()

set(shared_checks "")  # Applied to consumers too.
set(own_flags "")      # Applied to tensan's code only.
set(link_checks "")
foreach(sanitizer IN LISTS TENSAN_SANITIZERS)
  if(sanitizer MATCHES "^(address|thread|undefined)$")
    list(APPEND shared_checks ${sanitizer})
    list(APPEND link_checks ${sanitizer})
  elseif(sanitizer STREQUAL "integer")
    # These flag defined behaviour, which other people's code may rely on. The list's flag has its
    # old name because that is the one whose file ccache 4.7 hashes.
    list(APPEND own_flags -fsanitize=integer,implicit-conversion -fno-sanitize-recover=all
      "-fsanitize-blacklist=${CMAKE_CURRENT_SOURCE_DIR}/integer.ignorelist")
    list(APPEND link_checks undefined)
  elseif(sanitizer STREQUAL "fuzzer")
    list(APPEND own_flags -fsanitize=fuzzer-no-link)
    list(APPEND link_checks fuzzer-no-link)
  else()
    message(FATAL_ERROR "TENSAN_SANITIZERS: unknown sanitizer '${sanitizer}'; "
      "choose from address, undefined, integer, thread and fuzzer")
  endif()
endforeach()
list(TRANSFORM shared_checks PREPEND -fsanitize=)
list(TRANSFORM link_checks PREPEND -fsanitize=)
target_compile_options(tensan_sanitize INTERFACE ${shared_checks}
  -fno-sanitize-recover=all -fno-omit-frame-pointer -fno-optimize-sibling-calls)
target_link_options(tensan_sanitize INTERFACE ${link_checks})
set(TENSAN_OWN_SANITIZER_FLAGS ${own_flags} PARENT_SCOPE)

# Sets the variable named after `file` (asan_options, say) to its text without comments.
function(tensan_read_settings file)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} text)
  string(REGEX REPLACE "#[^\n]*" "" text "${text}")
  string(MAKE_C_IDENTIFIER ${file} variable)
  set(${variable} "${text}" PARENT_SCOPE)
endfunction()
foreach(file common.options asan.options tsan.options ubsan.options tsan.supp)
  tensan_read_settings(${file})
endforeach()
configure_file(defaults.cpp.in defaults.cpp @ONLY)

add_library(tensan_sanitizer_defaults STATIC "${CMAKE_CURRENT_BINARY_DIR}/defaults.cpp")
set_target_properties(tensan_sanitizer_defaults PROPERTIES
  EXPORT_NAME internal_sanitizer_defaults POSITION_INDEPENDENT_CODE ON)
set(TENSAN_SANITIZER_TARGETS tensan_sanitize tensan_sanitizer_defaults PARENT_SCOPE)
target_link_libraries(tensan_sanitize INTERFACE tensan_sanitizer_defaults)

# The runtimes have weak hooks of their own, so the linker has to be told to fetch ours. A program
# that defines the hooks itself sets the target property TENSAN_OWN_SANITIZER_OPTIONS.
set(is_program "$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>")
set(wants_defaults "$<NOT:$<BOOL:$<TARGET_PROPERTY:TENSAN_OWN_SANITIZER_OPTIONS>>>")
target_link_options(tensan_sanitize INTERFACE
  "$<$<AND:${is_program},${wants_defaults}>:LINKER:--undefined=tensan_sanitizer_defaults>")

if("thread" IN_LIST TENSAN_SANITIZERS)
  include(Archer.cmake)
endif()
