# Cross-compiles for aarch64 with Debian's GCC, against Debian's arm64 libraries, and runs the
# programs under QEMU. The libraries are fetched into build/ on first use.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)

find_program(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
find_program(TENSAN_QEMU qemu-aarch64)
if(NOT CMAKE_CXX_COMPILER OR NOT TENSAN_QEMU)
  message(FATAL_ERROR "This preset needs a cross compiler and QEMU. Run ci/setup aarch64, or on "
    "Debian:\n  apt-get install g++-aarch64-linux-gnu qemu-user")
endif()

cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH tensan_root)
set(CMAKE_SYSROOT "${tensan_root}/build/aarch64-sysroot")
execute_process(COMMAND "${tensan_root}/ci/lib/fetch_sysroot" "${CMAKE_SYSROOT}"
  COMMAND_ERROR_IS_FATAL ANY)

set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)

# Load libraries by their real paths, so that the host's symbolizer can open them.
set(tensan_libraries "${CMAKE_SYSROOT}/usr/lib/aarch64-linux-gnu")
set(CMAKE_CROSSCOMPILING_EMULATOR "${TENSAN_QEMU}" -L "${CMAKE_SYSROOT}" -E
  "LD_LIBRARY_PATH=${CMAKE_SYSROOT}/lib/aarch64-linux-gnu:${tensan_libraries}:${tensan_libraries}/openblas-pthread")
