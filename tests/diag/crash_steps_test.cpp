// Makes each step of a crash report fault, hang or get a second signal. Only that step's own part
// of the report may be lost, and the process must still die by its first signal.

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstring>
#include <set>
#include <thread>

#include "tensan/base/sanitizers/tsan.h"
#include "tensan/base/system/thread.h"
#include "tensan/diag/crash/last_words.h"
#include "tensan/diag/crash_handler.h"
#include "tensan/diag/task_context.h"
#include "tests/support/child.h"
#include "tests/support/faults.h"

namespace tensan::test {
namespace {

// A piece of the output, and the steps without which it cannot be there.
struct Part {
  const char* pattern;
  std::set<std::string_view> needs;
};

const std::vector<Part>& parts() {
  static const std::vector<Part> kParts = {
      {"ERROR: tensan: crash", {"writing the report"}},
      {"\nSIGABRT", {"reading the cause", "writing the report"}},
      {"\n  raw: ~injection_test", {"unwinding the stack", "writing the raw frames"}},
      {"#3 ~the_function.*\nSUMMARY",
       {"unwinding the stack", "looking up names", "writing the stacks"}},
      {"task 'load'.*\nSUMMARY", {"reading the task", "writing the stacks"}},
      {"SUMMARY: tensan: crash", {"writing the stacks"}},
      {"[{]\"version\":1,\"kind\":\"crash\"~[}]\n", {"writing JSON"}},
      {"thread [0-9]+ 'bystander'", {"listing the threads"}},
      {"to replay this run: again", {"writing the replay line"}},
      {"the program's own handler", {"the earlier signal handler"}}};
  return kParts;
}

constinit int steps_to_spare = -1;
void (*trouble)() = nullptr;
constinit std::atomic<pid_t> bystander = 0;

void say(std::string_view text) { opaque(write(STDERR_FILENO, text.data(), text.size())); }

void crash() {
  std::signal(SIGABRT, [](int) { say("the program's own handler\n"); });
  install_crash_handler();
  internal::offer_replay("again");
  internal::set_task_provider([]() noexcept -> std::optional<internal::TaskContext> {
    static std::array<void*, 1> site = {reinterpret_cast<void*>(&crash)};
    return internal::TaskContext{"load", site};
  });
  std::thread([] {
    internal::name_this_thread("bystander");
    bystander = gettid();
    while (opaque(true)) pause();
  }).detach();
  while (bystander == 0) sched_yield();
  std::abort();
}

// Calls `judge` with the name of each step and the outcome of `what_goes_wrong` in it.
void disturb_each_step(void (*what_goes_wrong)(),
                       void (*judge)(const std::string& step, const Outcome&)) {
  const Scratch scratch;
  constexpr int kSteps = 14;
  for (int number = 0; number <= kSteps; ++number) {
    const std::string options =
        "all_threads=1:report_timeout_ms=20000:symbolizer=" + scratch.write_symbolizer() +
        ":json_path=" + scratch.write("json", "");
    Outcome outcome = run_in_child([&] {
      setenv("TENSAN_OPTIONS", options.c_str(), 1);
      steps_to_spare = number;
      trouble = what_goes_wrong;
      crash();
    });
    const size_t start = outcome.output.find("<<");
    ASSERT_EQ(start != std::string::npos, number < kSteps) << "kSteps is out of date";
    if (number == kSteps) return;
    const std::string step =
        outcome.output.substr(start + 2, outcome.output.find(">>") - start - 2);
    outcome.output += scratch.read("json");
    SCOPED_TRACE(step);
    EXPECT_TRUE(outcome.died_by(SIGABRT));
    EXPECT_LE(outcome.count("ERROR: tensan"), 1U);
    judge(step, outcome);
  }
}

void expect_all_but(std::string_view step, const Outcome& outcome) {
  for (const Part& part : parts()) {
    EXPECT_EQ(static_cast<bool>(outcome.says(part.pattern)), !part.needs.contains(step))
        << part.pattern << " in:\n"
        << outcome.output;
  }
}

// A step that runs after the stacks are printed cannot add a note, so none is expected.
void expect_note(const std::string& step, const Outcome& outcome, const std::string& words) {
  if (outcome.says("<<.*SUMMARY")) {
    EXPECT_TRUE(outcome.says("note: " + step + " " + words));
  }
}

TEST(CrashStep, ThatFaultsLosesOnlyItsOwnPart) {
  disturb_each_step(write_near_null, [](const std::string& step, const Outcome& outcome) {
    expect_all_but(step, outcome);
    expect_note(step, outcome, "failed with SIGSEGV");
  });
}

// Brings the earliest of the process's timers forward, so that the test need not wait for it.
void hang_until_timeout() {
  // Timers are numbered in sequence, so the report's two come just before a new one.
  int newest = 0;
  syscall(SYS_timer_create, CLOCK_MONOTONIC, nullptr, &newest);
  int earliest = -1;
  time_t least_seconds = INT32_MAX;
  for (const int timer : {newest - 2, newest - 1}) {
    itimerspec left = {};
    syscall(SYS_timer_gettime, timer, &left);
    if (left.it_value.tv_sec > 0 && left.it_value.tv_sec < least_seconds) {
      earliest = timer;
      least_seconds = left.it_value.tv_sec;
    }
  }
  const itimerspec soon = {.it_interval = {}, .it_value = {.tv_sec = 0, .tv_nsec = 1'000'000}};
  syscall(SYS_timer_settime, earliest, 0, &soon, nullptr);
  while (opaque(true)) syscall(SYS_sched_yield);
}

TEST(CrashStep, ThatHangsLosesOnlyItsOwnPart) {
  disturb_each_step(hang_until_timeout, [](const std::string& step, const Outcome& outcome) {
    // This late in the report, a timeout kills the process, so the next step is lost too.
    expect_all_but(step == "the earlier terminate handler" ? "the earlier signal handler" : step,
                   outcome);
    expect_note(step, outcome, "took longer than report_timeout_ms");
  });
}

TEST(CrashStep, IsNotDisturbedByOtherSignals) {
  const auto send_signals = [] {
    for (const int signal : {SIGTERM, SIGINT, SIGPIPE})
      syscall(SYS_tgkill, getpid(), gettid(), signal);
    syscall(SYS_tgkill, getpid(), bystander.load(), SIGBUS);
  };
  disturb_each_step(send_signals, [](const std::string& /*step*/, const Outcome& outcome) {
    expect_all_but("", outcome);
    EXPECT_FALSE(outcome.says("note: [a-z]"));
  });
}

}  // namespace

extern "C" void tensan_before_crash_step(const char* activity) {
  if (trouble == nullptr || steps_to_spare-- != 0) return;
  for (const char* text : {"<<", activity, ">>\n"}) say(text);
  trouble();
}

}  // namespace tensan::test
