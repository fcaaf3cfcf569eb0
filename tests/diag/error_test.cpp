#include "tensan/diag/error.h"

#include "tests/diag/harness.h"

namespace tensan::test {
namespace {

Error error_in_task(const std::string& name) {
  work_for_task(name.c_str());
  const Error error("two\nlines");
  work_for_task(nullptr);
  return error.in_context("outer");
}

TEST(Error, AsTextHasTheMessageItsStackAndItsTask) {
  const Error error = error_in_task("scale");
  EXPECT_FALSE(error.trace().empty());
  EXPECT_EQ(error.to_string(), "outer: two\n  lines\n" + error.trace().to_string() +
                                   "task 'scale' was pushed here:\n"
                                   "    #0 0x7a5c (<unknown module>)\n");
}

TEST(Error, KeepsTheStartOfALongTaskName) {
  for (const size_t size : {0U, 1U, 127U, 128U, 1000U}) {
    const std::string name(size, 'n');
    EXPECT_EQ(error_in_task(name).task_name(), name.substr(0, 127));
  }
}

TEST(Error, ALongContextIsCutButTheMessageIsNot) {
  const std::string message(5000, 'm');
  for (const size_t size : {1U, 2048U, 2049U}) {
    const std::string context = "<" + std::string(size - 1, 'c');
    EXPECT_EQ(Error(message).in_context(context).what(), context.substr(0, 2048) + ": " + message);
  }
}

}  // namespace
}  // namespace tensan::test
