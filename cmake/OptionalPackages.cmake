# Finds the packages that only some tests need, and skips the tests that lack one.
# tests/optional_packages.txt lists the packages and describes the kinds of search.

set(TENSAN_SKIP "${CMAKE_CURRENT_LIST_DIR}/../tests/support/skip")
cmake_path(NORMAL_PATH TENSAN_SKIP)
set(TENSAN_SKIP_STATUS 77)

# Each tensan_accept_<kind> is a VALIDATOR for CMake's find commands. It sees its caller's `names`,
# `flags` and `symbols`, which are the words of the table's last column.

function(tensan_accept_program result file)
endfunction()

function(tensan_accept_module result python)
  # Importing PyTorch would take seconds.
  execute_process(COMMAND "${python}" -c
    "import importlib.util, sys; sys.exit(importlib.util.find_spec('${names}') is None)"
    RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
  if(NOT status EQUAL 0)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

function(tensan_accept_compiler result compiler)
  set(probe "${PROJECT_BINARY_DIR}/CMakeFiles/optional_probe")
  file(WRITE "${probe}.c" "int main(void) { return 0; }\n")
  execute_process(COMMAND "${compiler}" "${probe}.c" -o "${probe}" ${flags}
    RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
  if(NOT status EQUAL 0)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

function(tensan_accept_development result library)
  list(GET names 1 header)
  cmake_path(GET library PARENT_PATH folder)
  find_path(header_folder ${header} HINTS "${folder}/../include" NO_CACHE)
  if(NOT header_folder)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

function(tensan_accept_library result library)
  foreach(symbol IN LISTS symbols)
    file(STRINGS "${library}" mentions REGEX "${symbol}$" LIMIT_COUNT 1)
    if(NOT mentions)
      set(${result} FALSE PARENT_SCOPE)
    endif()
  endforeach()
endfunction()

function(tensan_accept_reference result library)
  set(is_accepted TRUE)
  tensan_accept_library(is_accepted "${library}")
  file(STRINGS "${library}" optimised LIMIT_COUNT 1
    REGEX "^(lib(openblas|flexiblas|mkl_|blis|atlas).*\\.so|openblas_|flexiblas_|bli_|ATL_)")
  if(optimised OR NOT is_accepted)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

# Sets `out` to the first file of that kind that is accepted. Nothing is cached, so configuring again
# notices a package that has been installed or removed.
function(tensan_search_for_optional kind out)
  set(common VALIDATOR tensan_accept_${kind} NO_CACHE)
  if(kind STREQUAL "module")
    # The first python3 on PATH may not be the one that the system's modules were installed for.
    find_program(match python3 HINTS /usr/bin ${common})
  elseif(kind MATCHES "^(program|compiler)$")
    find_program(match NAMES ${names} ${common})
  elseif(kind STREQUAL "development")
    list(GET names 0 library)
    find_library(match ${library} ${common})
  else()
    # These are loaded at run time, so they need not be in a folder that the compiler searches.
    find_file(match NAMES ${names} ${common} NO_DEFAULT_PATH
      PATHS ${CMAKE_LIBRARY_PATH} ${CMAKE_PREFIX_PATH} ENV CMAKE_PREFIX_PATH ${CMAKE_SYSTEM_PREFIX_PATH}
      PATH_SUFFIXES lib/${CMAKE_SYSTEM_PROCESSOR}-linux-gnu lib64 lib)
  endif()
  if(NOT match)
    set(match "")
  endif()
  set(${out} "${match}" PARENT_SCOPE)
endfunction()

# Sets `out` to the path of one package, or to nothing. TENSAN_OPTIONAL_<name> overrides the search.
function(tensan_find_optional name kind words out)
  separate_arguments(names UNIX_COMMAND "${words}")
  set(flags ${names})
  set(symbols ${names})
  list(FILTER names EXCLUDE REGEX "^[-+]")
  list(FILTER flags INCLUDE REGEX "^-")
  list(FILTER symbols INCLUDE REGEX "^\\+")
  list(TRANSFORM symbols REPLACE "^\\+" "")

  set(TENSAN_OPTIONAL_${name} "" CACHE STRING "Its path, OFF to do without it, or empty to search")
  set(path "${TENSAN_OPTIONAL_${name}}")
  if(path STREQUAL "")
    tensan_search_for_optional(${kind} path)
  elseif(NOT path)
    set(path "")
  else()
    set(is_accepted FALSE)
    if(IS_ABSOLUTE "${path}" AND EXISTS "${path}" AND NOT IS_DIRECTORY "${path}")
      set(is_accepted TRUE)
      cmake_language(CALL tensan_accept_${kind} is_accepted "${path}")
    endif()
    if(NOT is_accepted)
      message(FATAL_ERROR "TENSAN_OPTIONAL_${name} is '${path}', which will not do. Give the full "
        "path of a file that fits this row of tests/optional_packages.txt: ${kind}, ${words}")
    endif()
  endif()
  set(${out} "${path}" PARENT_SCOPE)
endfunction()

# For each row of the table, sets TENSAN_FOUND_<name> to a path or to nothing, and TENSAN_LABEL_<name>
# to the words that a skipped test uses for it. The Python tests read both from optional_packages.json.
function(tensan_find_optional_packages table)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${table}")
  file(STRINGS "${table}" rows REGEX "^[a-z]")
  set(json "{}")
  foreach(row IN LISTS rows)
    string(REGEX REPLACE " *\\| *" ";" columns "${row}")
    list(POP_FRONT columns name packages kind words)
    tensan_find_optional(${name} ${kind} "${words}" path)
    set(label "${name} (on Debian: ${packages})")
    if(NOT path)
      message(STATUS "Some tests will be skipped without ${label}")
    endif()
    set(TENSAN_FOUND_${name} "${path}" PARENT_SCOPE)
    set(TENSAN_LABEL_${name} "${label}" PARENT_SCOPE)
    string(JSON json SET "${json}" ${name} "{\"path\": \"${path}\", \"label\": \"${label}\"}")
  endforeach()
  file(WRITE "${PROJECT_BINARY_DIR}/optional_packages.json" "${json}\n")
endfunction()

# Sets `out` to a phrase that lists which of the named packages are missing. It is empty if none is.
function(tensan_list_missing out)
  set(missing "")
  foreach(name IN LISTS ARGN)
    if(NOT DEFINED TENSAN_LABEL_${name})
      message(FATAL_ERROR "'${name}' is not in tests/optional_packages.txt")
    elseif(NOT TENSAN_FOUND_${name})
      list(APPEND missing "${TENSAN_LABEL_${name}}")
    endif()
  endforeach()
  list(JOIN missing ", " missing)
  set(${out} "${missing}" PARENT_SCOPE)
endfunction()

# Adds a test that is skipped if a package in NEEDS is missing, or if it exits with status 77.
function(tensan_add_optional_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" WORKING_DIRECTORY "NEEDS;COMMAND")
  tensan_list_missing(missing ${arg_NEEDS})
  if(missing)
    set(arg_COMMAND "${TENSAN_SKIP}" "${missing}")
  endif()
  add_test(NAME ${name} COMMAND ${arg_COMMAND} WORKING_DIRECTORY "${arg_WORKING_DIRECTORY}")
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE ${TENSAN_SKIP_STATUS})
endfunction()
