# `cpack` in a build folder makes a .tar.gz and a .deb of what `cmake --install` installs.

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PACKAGE_VENDOR "The tensan authors")
set(CPACK_PACKAGE_CONTACT "The tensan authors" CACHE STRING "The maintainer that packages name")
string(CONCAT CPACK_PACKAGE_DESCRIPTION
  "The command line, static libraries, headers and CMake modules. `tensan run`\n"
  "checks an unmodified program's BLAS and LAPACK calls and explains its crashes\n"
  "and fork hangs, and `tensan report` groups the findings in sanitizer logs.")
set(CPACK_RESOURCE_FILE_LICENSE "${PROJECT_SOURCE_DIR}/LICENSE")
set(CPACK_PACKAGE_FILE_NAME "tensan-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES "^${PROJECT_SOURCE_DIR}/(build|\\.git|\\.cache)/")

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS binutils)  # For addr2line, which names the frames of a crash.

# Only a program that links tensan needs these.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS
  "libdw-dev, libfmt-dev, libhwy-dev, liblapacke-dev, libopenblas-pthread-dev, libunwind-dev")
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  string(REGEX MATCH "^[0-9]+" major "${CMAKE_CXX_COMPILER_VERSION}")
  string(APPEND CPACK_DEBIAN_PACKAGE_RECOMMENDS ", libomp-${major}-dev")
endif()
include(CPack)
