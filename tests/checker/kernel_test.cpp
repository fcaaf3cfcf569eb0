// Tests that need features of the kernel which QEMU does not pass on.

#include <gtest/gtest.h>
#include <sys/auxv.h>

#include "tensan/base/sys.h"
#include "tensan/checker/core/arena.h"
#include "tensan/checker/core/elf.h"
#include "tensan/checker/core/stand_in.h"

namespace tensan::checker {
namespace {

// Its dynamic section is read-only, so the loader has not relocated it.
TEST(Module, ReadsTheVdso) {
  const Module vdso(pointer_to(getauxval(AT_SYSINFO_EHDR)));
  ASSERT_TRUE(vdso);
  EXPECT_EQ(vdso.soname(), "linux-vdso.so.1");
  EXPECT_TRUE(vdso.defines_function("__vdso_clock_gettime") ||
              vdso.defines_function("__kernel_clock_gettime"));
}

// It makes raw calls, because a sanitizer's mlockall does nothing.
TEST(StandIn, WorksInAProgramThatLocksItsMemory) {
  char array = 0;
  StandIn stand_in = {};
  ASSERT_EQ(TENSAN_SYSCALL(mlockall, MCL_FUTURE), 0);
  const bool is_made = stand_in.make(&array, 1, 2);
  TENSAN_SYSCALL(munlockall);
  ASSERT_TRUE(is_made);
  EXPECT_FALSE(stand_in.finish());
}

}  // namespace
}  // namespace tensan::checker
