#include <gtest/gtest.h>

int main(int argc, char** argv) {
  // The default style forks without exec, and a sanitizer may not follow it into the child.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
