#include <gtest/gtest.h>

#ifdef TENSAN_EMULATOR
#include <vector>

// A death test starts this program again, which only the emulator can do.
extern "C" int __real_execv(const char* path, const char* const* arguments);
extern "C" int __wrap_execv(const char* /*path*/, const char* const* arguments) {
  std::vector<const char*> command = {TENSAN_EMULATOR};
  do {
    command.push_back(*arguments);
  } while (*arguments++ != nullptr);
  return __real_execv(command[0], command.data());
}
#endif

int main(int argc, char** argv) {
  // The default style forks without exec, and a sanitizer may not follow it into the child.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
