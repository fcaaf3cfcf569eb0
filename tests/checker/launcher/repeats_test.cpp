#include "tensan/checker/launcher/repeats.h"

#include <gtest/gtest.h>

#include <fmt/format.h>

namespace tensan::checker {
namespace {

std::string report_of(int process, std::string_view place = "f a.c:7",
                      std::string_view message = "argument (work)") {
  return fmt::format(
      "=={0}==ERROR: tensan: deadlock\n{2} at {0:#x}\nthread {0} waits here:\n"
      "    #0 {0:#x} in {1}\nSUMMARY: tensan: deadlock a.c\n",
      process, place, message);
}

TEST(Repeats, FoldsReportsThatDifferOnlyInNumbers) {
  Repeats repeats;
  EXPECT_FALSE(repeats.add(report_of(10)));
  EXPECT_EQ(repeats.take_lines(), "");
  EXPECT_TRUE(repeats.add(report_of(11)));
  EXPECT_EQ(repeats.take_lines(),
            "tensan: 1 more process has the same deadlock as process 10: 11\n");
  for (int process = 1; process <= 8; ++process) EXPECT_TRUE(repeats.add(report_of(process)));
  EXPECT_TRUE(repeats.take_lines().ends_with(" 7, 8\n"));
  for (int process = 1; process <= 9; ++process) EXPECT_TRUE(repeats.add(report_of(process)));
  EXPECT_EQ(
      repeats.take_lines(),
      "tensan: 9 more processes have the same deadlock as process 10: 1, 2, 3, 4, 5, 6, 7, 8, "
      "...\n");
}

TEST(Repeats, GoesByThePythonStackIfThereIsOne) {
  Repeats repeats;
  EXPECT_FALSE(repeats.add(report_of(1, "eval\n  in Python:\n    #0 in f a.py:1")));
  EXPECT_TRUE(repeats.add(report_of(2, "call\n  in Python:\n    #0 in f a.py:1")));
  EXPECT_FALSE(repeats.add(report_of(3, "call\n  in Python:\n    #0 in f a.py:2")));
}

TEST(Repeats, InPythonHowManyNativeFramesThereAreMakesNoDifference) {
  const std::string python = "\n  in Python:\n    #0 in f a.py:1";
  Repeats repeats;
  EXPECT_FALSE(repeats.add(report_of(1, "eval" + python)));
  for (const char* more : {"\n    #1 0x1 in g", "\n    ... 3 frames", "\n  raw: a+0x1"}) {
    EXPECT_TRUE(repeats.add(report_of(2, "eval" + (more + python)))) << more;
    EXPECT_FALSE(repeats.add(report_of(3, std::string("f") + more))) << more;
  }
}

TEST(Repeats, AListingOfThreadsIsCalledStacks) {
  Repeats repeats;
  EXPECT_FALSE(repeats.add("==1==threads\n1st\n    #0 0x1 in f\n"));
  EXPECT_TRUE(repeats.add("==2==threads\n2nd\n    #9 0x2 in f\n"));
  EXPECT_EQ(repeats.take_lines(), "tensan: 1 more process has the same stacks as process 1: 2\n");
}

TEST(Repeats, KeepsWhatMayBeAnotherFault) {
  Repeats repeats;
  for (const std::string& report :
       {report_of(1), report_of(1), report_of(2, "f a.c:8"), report_of(3, "(a+0x10)"),
        report_of(4, "(a+0x20)"), report_of(5, "f a.c:7", "argument (work2)"),
        report_of(5, "f a.c:7", "argument (work3)"), report_of(6, "f a.c:7", "argument (work4)"),
        report_of(8) + "SUMMARY: line 1\n", report_of(9) + "SUMMARY: line 2\n",
        std::string("no process\n    #0 in f\n"), std::string("==6==ERROR: no stack\n"),
        std::string("==7==ERROR: no stack\n")}) {
    EXPECT_FALSE(repeats.add(report)) << report;
  }
}

}  // namespace
}  // namespace tensan::checker
