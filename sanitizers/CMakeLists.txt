# Turns TENSAN_SANITIZERS into the target tensan_sanitize, which every tensan library passes on to
# whatever links it.

add_library(tensan_sanitize INTERFACE)
set_target_properties(tensan_sanitize PROPERTIES EXPORT_NAME internal_sanitize
  TENSAN_SANITIZERS "${TENSAN_SANITIZERS}" EXPORT_PROPERTIES TENSAN_SANITIZERS)
add_library(tensan::internal_sanitize ALIAS tensan_sanitize)
set_property(GLOBAL APPEND PROPERTY TENSAN_EXPORTED_TARGETS tensan_sanitize)
if(NOT TENSAN_SANITIZERS)
  return()
endif()

set(shared_checks "")  # Applied to consumers too.
set(own_flags "")      # Applied to tensan's code only.
foreach(sanitizer IN LISTS TENSAN_SANITIZERS)
  if(sanitizer MATCHES "^(address|thread|undefined)$")
    list(APPEND shared_checks ${sanitizer})
  elseif(sanitizer STREQUAL "integer")
    # These checks report well-defined behaviour, which other people's code may rely on. The ignore
    # list is passed by the flag's old name, because ccache 4.7 hashes the file only for that name.
    list(APPEND own_flags -fsanitize=integer,implicit-conversion -fno-sanitize-recover=all
      "-fsanitize-blacklist=${CMAKE_CURRENT_SOURCE_DIR}/integer.ignorelist")
    target_link_options(tensan_sanitize INTERFACE -fsanitize=undefined)
  elseif(sanitizer STREQUAL "fuzzer")
    list(APPEND own_flags -fsanitize=fuzzer-no-link)
    target_link_options(tensan_sanitize INTERFACE -fsanitize=fuzzer-no-link)
  else()
    message(FATAL_ERROR "TENSAN_SANITIZERS: unknown sanitizer '${sanitizer}'; "
      "choose from address, undefined, integer, thread and fuzzer")
  endif()
endforeach()
set(TENSAN_OWN_SANITIZER_FLAGS ${own_flags} PARENT_SCOPE)

tensan_pass_on_sanitizers(tensan_sanitize ${shared_checks})
set_target_properties(tensan_sanitize_defaults PROPERTIES EXPORT_NAME internal_sanitizer_defaults)
set_property(GLOBAL APPEND PROPERTY TENSAN_EXPORTED_TARGETS tensan_sanitize_defaults)
if("thread" IN_LIST TENSAN_SANITIZERS AND NOT TENSAN_ARCHER_LIBRARY)
  message(FATAL_ERROR "The thread sanitizer needs Clang's libarcher_static.a. "
    "On Debian: apt-get install libomp-19-dev")
endif()
