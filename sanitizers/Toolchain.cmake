# The toolchain of presets.json and of `tensan nightly`. It builds the whole project with
# TENSAN_PROJECT_SANITIZERS, and with Clang if there is a suitable one and no compiler was chosen.

get_property(tensan_is_trying GLOBAL PROPERTY IN_TRY_COMPILE)
if(tensan_is_trying)
  return()
endif()

if(NOT CMAKE_PROJECT_INCLUDE)
  set(CMAKE_PROJECT_INCLUDE "${CMAKE_CURRENT_LIST_DIR}/SanitizeProject.cmake")
elseif(NOT CMAKE_PROJECT_INCLUDE MATCHES "/SanitizeProject.cmake$")
  message(FATAL_ERROR "tensan's toolchain needs CMAKE_PROJECT_INCLUDE for itself. Use "
    "CMAKE_PROJECT_<name>_INCLUDE for ${CMAKE_PROJECT_INCLUDE}")
endif()

if(NOT CMAKE_C_COMPILER AND NOT CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CC} AND NOT DEFINED ENV{CXX})
  include("${CMAKE_CURRENT_LIST_DIR}/TensanClang.cmake")
  tensan_find_clang(tensan_clang tensan_rejected)
  if(tensan_clang)
    string(REGEX REPLACE "clang\\+\\+([^/]*)$" "clang\\1" tensan_c_clang "${tensan_clang}")
    set(CMAKE_C_COMPILER "${tensan_c_clang}" CACHE FILEPATH "C compiler")
    set(CMAKE_CXX_COMPILER "${tensan_clang}" CACHE FILEPATH "C++ compiler")
  endif()
endif()
