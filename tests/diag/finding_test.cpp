#include "tensan/diag/finding.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "tests/support/errors.h"

namespace tensan::internal {
namespace {

using test::contains;

TEST(Finding, HasTheShapeOfASanitizerReport) {
  const StackTrace here = StackTrace::capture();
  const std::string text = format_finding({.kind = kWrongResult,
                                           .message = "the message",
                                           .stacks = {{"", here}, {"allocated here", here}},
                                           .hint = "the hint"});
  EXPECT_TRUE(text.starts_with("==" + std::to_string(getpid()) +
                               "==ERROR: tensan: wrong-result\nthe message\n    #0 0x"));
  EXPECT_TRUE(contains(text, "\nallocated here:\n    #0 0x"));
  EXPECT_TRUE(contains(text, "\nhint: the hint\nSUMMARY: tensan: wrong-result "));
  EXPECT_TRUE(contains(text.substr(text.find("SUMMARY")), "finding_test.cpp:"));
}

[[noreturn]] void report_and_exit(const char* options, FindingKind kind) {
  setenv("TENSAN_OPTIONS", options, 1);
  report({.kind = kind, .message = "the message"});
  std::fputs("carried on\n", stderr);
  std::exit(0);
}

TEST(FindingDeathTest, AnErrorHalts) {
  EXPECT_EXIT(report_and_exit("", kWrongResult), testing::ExitedWithCode(66), "wrong-result\n$");
}

TEST(FindingDeathTest, WithoutHaltingAnErrorStillSetsTheStatus) {
  EXPECT_EXIT(report_and_exit("halt_on_error=0:exitcode=9", kWrongResult),
              testing::ExitedWithCode(9), "carried on");
}

TEST(FindingDeathTest, AWarningChangesNothing) {
  EXPECT_EXIT(report_and_exit("", kLostError), testing::ExitedWithCode(0), "WARNING.*carried on");
}

}  // namespace
}  // namespace tensan::internal
