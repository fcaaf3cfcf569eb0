cmake_minimum_required(VERSION 3.25)
project(tensan VERSION 0.1.0 LANGUAGES CXX
  DESCRIPTION "Tensor operators and a dependency engine, built to be checked")

set(TENSAN_SANITIZERS "" CACHE STRING
  "Sanitizers to build with, from: address, undefined, integer, thread, fuzzer")
option(TENSAN_CHECKED "Fence workspaces with canaries and check standard containers" OFF)
option(TENSAN_BUILD_TESTS "Build the tests, specimens and fuzz targets" OFF)
option(TENSAN_WERROR "Treat warnings in tensan's own code as errors" OFF)

if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
  set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
  endif()
  find_program(CMAKE_CXX_COMPILER_LAUNCHER ccache)
  if(NOT CMAKE_CXX_COMPILER_LAUNCHER)
    unset(CMAKE_CXX_COMPILER_LAUNCHER CACHE)
  endif()
endif()
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

include(GNUInstallDirs)
include(cmake/TensanDependencies.cmake)
include(cmake/Targets.cmake)

tensan_find_diag_dependencies()
tensan_find_lapack_dependencies()
tensan_require_package(OpenMP libomp-19-dev)
tensan_require_package(CLI11 libcli11-dev)

add_subdirectory(sanitizers)
add_subdirectory(src/tensan)
include(cmake/Install.cmake)

if(TENSAN_BUILD_TESTS)
  enable_testing()
  include(cmake/Detectors.cmake)
  add_subdirectory(tests)
  add_subdirectory(fuzz)
  add_subdirectory(sanitizers/specimens)
endif()
