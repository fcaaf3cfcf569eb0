# The checker replaces functions of libc.so that were in libdl and libpthread before glibc 2.34.
# A toolchain with a sysroot may have older headers than the system, so ask the compiler.

include(CheckCXXSourceCompiles)
check_cxx_source_compiles([[
#include <features.h>
static_assert(__GLIBC_PREREQ(2, 34));
int main() {}
]] TENSAN_GLIBC_SUITS_CHECKER)
if(NOT TENSAN_GLIBC_SUITS_CHECKER)
  unset(TENSAN_GLIBC_SUITS_CHECKER CACHE)  # Ask again, once the user has changed the sysroot.
  message(FATAL_ERROR
    "tensan needs the headers of glibc 2.34 or later, and ${CMAKE_CXX_COMPILER} does not have "
    "them. With conda-forge's compilers, install sysroot_linux-64=2.34 (or sysroot_linux-aarch64). "
    "The checker then runs on glibc 2.35 or later.")
endif()
