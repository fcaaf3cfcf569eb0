# Finds what the tensan libraries link. Used by tensan's own build and by its installed package,
# which asks only for what the requested components need.

# Imports library `name` as the target tensan::dep::<name>, or says which package has it.
function(tensan_import_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "HEADER;PACKAGE" "")
  if(TARGET tensan::dep::${name})
    return()
  endif()
  find_library(TENSAN_${name}_LIBRARY ${name})
  find_path(TENSAN_${name}_INCLUDE_DIR ${arg_HEADER} PATH_SUFFIXES ${name})
  mark_as_advanced(TENSAN_${name}_LIBRARY TENSAN_${name}_INCLUDE_DIR)
  if(NOT TENSAN_${name}_LIBRARY OR NOT TENSAN_${name}_INCLUDE_DIR)
    message(FATAL_ERROR "tensan needs lib${name}. On Debian: apt-get install ${arg_PACKAGE}")
  endif()
  add_library(tensan::dep::${name} UNKNOWN IMPORTED)
  set_target_properties(tensan::dep::${name} PROPERTIES
    IMPORTED_LOCATION "${TENSAN_${name}_LIBRARY}"
    INTERFACE_INCLUDE_DIRECTORIES "${TENSAN_${name}_INCLUDE_DIR}")
endfunction()

# find_package that says which Debian package is missing.
macro(tensan_require_package name debian_package)
  find_package(${name} QUIET)
  if(NOT ${name}_FOUND)
    message(FATAL_ERROR "tensan needs ${name}. On Debian: apt-get install ${debian_package}")
  endif()
endmacro()

macro(tensan_find_diag_dependencies use_libunwind)
  find_package(Threads REQUIRED)
  tensan_require_package(fmt libfmt-dev)
  if(${use_libunwind})
    tensan_import_library(unwind HEADER libunwind.h PACKAGE libunwind-dev)
  endif()
  tensan_import_library(dw HEADER elfutils/libdwfl.h PACKAGE libdw-dev)
endmacro()

macro(tensan_find_operator_dependencies)
  tensan_import_library(hwy HEADER hwy/highway.h PACKAGE libhwy-dev)
  tensan_import_library(hwy_contrib HEADER hwy/contrib/sort/vqsort.h PACKAGE libhwy-dev)
  tensan_import_library(openblas HEADER cblas.h PACKAGE libopenblas-pthread-dev)
  tensan_import_library(lapacke HEADER lapacke.h PACKAGE liblapacke-dev)
endmacro()
