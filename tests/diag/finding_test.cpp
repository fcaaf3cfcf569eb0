#include "tensan/diag/report.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <thread>

#include "tensan/base/text/text.h"
#include "tensan/diag/crash_handler.h"
#include "tests/support/alone.h"
#include "tests/support/errors.h"
#include "tests/support/faults.h"

namespace tensan::test {
namespace {

using internal::kLostError;
using internal::kWrongResult;
using nlohmann::json;

[[gnu::noinline]] void report_here(internal::FindingKind kind,
                                   const std::string& message = "text") {
  const StackTrace here = StackTrace::capture();
  internal::report(internal::in_task(
      {.kind = kind,
       .message = message,
       .stacks = {internal::stack_at("", here), internal::stack_at("allocated here", here)},
       .hint = "the hint"},
      {"scale", here}));
}

void report_error() { report_here(kWrongResult); }

std::vector<json> parse_lines(std::string_view text) {
  std::vector<json> lines;
  while (!text.empty()) lines.push_back(json::parse(internal::take_field(text, '\n')));
  return lines;
}

TEST(Finding, HasTheShapeOfASanitizerReport) {
  const Outcome outcome = run_alone("", report_error);
  EXPECT_TRUE(outcome.exited_with(66));
  EXPECT_TRUE(
      outcome.says("^==[0-9]+==ERROR: tensan: wrong-result\ntext\n    #0 0x.*"
                   "\ntask 'scale' was pushed here:\n    #0 0x.*"
                   "\nallocated here:\n    #0 0x.*\nhint: the hint\n"
                   "SUMMARY: tensan: wrong-result ~finding_test.cpp:[0-9]+ in ~report_here~\n$"));
}

TEST(Finding, WithoutHaltingAnErrorStillSetsTheStatus) {
  const Outcome outcome = run_alone("halt_on_error=0:exitcode=9", [] {
    report_error();
    std::fputs("carried on\n", stderr);
  });
  EXPECT_TRUE(outcome.exited_with(9));
  EXPECT_TRUE(outcome.says("carried on"));
}

TEST(Finding, AWarningChangesNothing) {
  const Outcome outcome = run_alone("", [] { report_here(kLostError); });
  EXPECT_TRUE(outcome.exited_with(0));
  EXPECT_TRUE(outcome.says("==WARNING: tensan: lost-error"));
}

TEST(Finding, IsPrintedOnceForEachKindAndStack) {
  const Outcome outcome = run_alone("halt_on_error=0", [] {
    for (int i = 0; i < opaque(100); ++i) report_here(i % 2 == 0 ? kLostError : kWrongResult);
    report_here(kWrongResult);
    for (const char* text : {"a", "b", "a"}) internal::report({internal::kHang, text});
  });
  EXPECT_EQ(outcome.count("SUMMARY: tensan: lost-error"), 1U);
  EXPECT_EQ(outcome.count("SUMMARY: tensan: wrong-result"), 2U);
  EXPECT_EQ(outcome.count("SUMMARY: tensan: hang"), 2U) << "without a stack, the message counts";
}

TEST(Finding, ThreadsDoNotInterleave) {
  const Outcome outcome = run_alone("", [] {
    std::vector<std::jthread> threads;
    for (const char letter : {'a', 'b', 'c', 'd'}) {
      threads.emplace_back([letter] {
        for (size_t i = 0; i < 10; ++i)
          internal::report({kLostError, std::string(9000 + i, letter)});
      });
    }
  });
  EXPECT_TRUE(outcome.says("^(==~lost-error\n(a+|b+|c+|d+)\nSUMMARY~\n)+$"));
  EXPECT_EQ(outcome.count("SUMMARY"), 40U);
}

TEST(Finding, UsersTextStaysText) {
  const Outcome outcome = run_alone("", [] { report_here(kLostError, "a\x1b[2J\r\nSUMMARY: no"); });
  EXPECT_TRUE(contains(outcome.output, "\na\\x1b[2J\\x0d\n  SUMMARY: no\n"));
}

// What a terminal on standard error is sent.
Outcome on_terminal(const char* variable, const char* value) {
  return run_alone("", [&] {
    unsetenv("NO_COLOR");
    unsetenv("TERM");
    setenv(variable, value, 1);
    const int terminal = posix_openpt(O_RDWR);
    unlockpt(terminal);
    const int saved = dup(STDERR_FILENO);
    dup2(open(ptsname(terminal), O_WRONLY | O_NOCTTY), STDERR_FILENO);
    internal::report({kLostError, "text"});
    dup2(saved, STDERR_FILENO);
    std::array<char, 64> start = {};
    opaque(read(terminal, start.data(), start.size() - 1));
    std::fputs(start.data(), stderr);
  });
}

TEST(Finding, HasColourOnlyOnATerminalThatWantsIt) {
  EXPECT_TRUE(on_terminal("TERM", "xterm").says("^\x1b.1;35m=="));
  EXPECT_TRUE(on_terminal("TERM", "dumb").says("^=="));
  EXPECT_TRUE(on_terminal("NO_COLOR", "1").says("^=="));
}

TEST(LogPath, GivesEachProcessAFile) {
  const Scratch scratch;
  const Outcome outcome = run_alone("log_path='" + scratch.path("a: log") + "'", [] {
    report_here(kLostError, "pid " + std::to_string(getpid()));
  });
  EXPECT_EQ(outcome.output, "");
  const std::string log = scratch.read("a: log.");
  EXPECT_TRUE(
      std::filesystem::exists(scratch.path("a: log." + log.substr(2, log.find('=', 2) - 2))));
  EXPECT_TRUE(contains(log, "SUMMARY: tensan: lost-error"));
}

TEST(LogPath, ThatCannotBeWrittenLosesNothing) {
  EXPECT_TRUE(run_alone("log_path=/nonexistent/log", report_error)
                  .says("cannot write to '/nonexistent/log~No such file.*SUMMARY"));
}

TEST(Json, HasALineForEachFinding) {
  const Scratch scratch;
  const std::string awkward = "\"quoted\" \\ \n\x01 caf\xc3\xa9 \xf0\x9f\x99\x82 ";
  run_alone("json_path=" + scratch.path("out"), [&] {
    install_crash_handler();
    report_here(kLostError, awkward + "\xff\xed\xa0\x80\xe2\x82");
    ping();
  });
  const std::vector<json> lines = parse_lines(scratch.read("out"));
  ASSERT_EQ(lines.size(), 2U);
  const json& finding = lines[0];
  EXPECT_EQ(finding["version"], 1);
  EXPECT_EQ(finding["kind"], "lost-error");
  EXPECT_EQ(finding["severity"], "warning");
  EXPECT_EQ(finding["message"], awkward + "\ufffd\ufffd\ufffd\ufffd\ufffd\ufffd");
  EXPECT_GT(finding["pid"].get<int>(), 0);
  EXPECT_EQ(finding["task"], "scale");
  EXPECT_EQ(finding["stacks"][2]["label"], "allocated here");
  const json& top = finding["stacks"][0]["frames"][0];
  EXPECT_TRUE(contains(top["function"].get<std::string>(), "report_here"));
  EXPECT_TRUE(top["file"].get<std::string>().ends_with("finding_test.cpp"));
  EXPECT_GT(top["line"].get<int>(), 0);
  EXPECT_TRUE(top["module"].get<std::string>().ends_with("diag_test"));

  EXPECT_EQ(lines[1]["kind"], "stack-overflow");
  EXPECT_EQ(lines[1]["severity"], "error");
  EXPECT_TRUE(contains(lines[1]["stacks"].dump(), R"("repeats":)"));
}

TEST(Json, IsEmptyWhenNothingIsFound) {
  const Scratch scratch;
  run_alone("json_path=" + scratch.path("out"), install_crash_handler);
  EXPECT_EQ(std::filesystem::file_size(scratch.path("out")), 0U);
}

TEST(Json, ProcessesShareOneFile) {
  const Scratch scratch;
  run_alone("json_path=" + scratch.path("out"), [] {
    const bool is_child = fork() == 0;
    for (size_t i = 0; i < 20; ++i) internal::report({kLostError, std::string(100'000 + i, 'x')});
    is_child ? _exit(0) : void(wait(nullptr));
  });
  EXPECT_EQ(parse_lines(scratch.read("out")).size(), 40U);
}

TEST(Json, AFileThatCannotBeWrittenIsRefusedAtTheStart) {
  const Outcome outcome = run_alone("json_path=/nonexistent/out", install_crash_handler);
  EXPECT_TRUE(outcome.exited_with(2));
  EXPECT_TRUE(outcome.says("cannot write to json_path '/nonexistent/out': No such file"));
}

}  // namespace
}  // namespace tensan::test
