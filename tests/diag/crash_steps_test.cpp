// Makes each step of a crash report fault, hang or get a second signal. Only that step's own part
// of the report may be lost, and the process must still die by its first signal.

#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <csignal>
#include <cstring>
#include <set>
#include <thread>

#include "tensan/base/sanitizers/tsan.h"
#include "tensan/base/system/thread.h"
#include "tensan/diag/crash/last_words.h"
#include "tensan/diag/crash/step_timer.h"
#include "tensan/diag/crash_handler.h"
#include "tensan/diag/output/output.h"
#include "tensan/diag/report.h"
#include "tensan/diag/task_context.h"
#include "tests/diag/harness.h"
#include "tests/diag/timers.h"
#include "tests/support/child.h"
#include "tests/support/eventually.h"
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
void (*before_each_step)(std::string_view step) = nullptr;
constinit std::atomic<pid_t> bystander = 0;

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
  constexpr int kSteps = 15;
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
    for (const int signal :
         {SIGHUP, SIGINT, SIGPIPE, SIGTERM, SIGPWR, internal::StepTimer::signal()})
      syscall(SYS_tgkill, getpid(), gettid(), signal);
    syscall(SYS_tgkill, getpid(), bystander.load(), SIGBUS);
  };
  disturb_each_step(send_signals, [](const std::string& /*step*/, const Outcome& outcome) {
    expect_all_but("", outcome);
    EXPECT_FALSE(outcome.says("note: [a-z]"));
  });
}

constexpr const char* kPatient = "symbolizer=/nonexistent:report_timeout_ms=1000000";

// A step is interrupted at the first of its limits, and the process is killed at the second.
TEST(CrashStep, HasLimitsThatAreMultiplesOfTheTimeout) {
  const Outcome outcome = run_alone(kPatient, [] {
    before_each_step = [](std::string_view step) {
      say(fmt::format("<{}", step));
      for (const ArmedTimer& timer : armed_timers())
        say(fmt::format(" {}", std::round(timer.seconds_left / 1000)));
      say(">");
    };
    install_crash_handler();
    std::abort();
  });
  EXPECT_EQ(outcome.count(" 1 2>"), 10U) << outcome.output;
  EXPECT_TRUE(outcome.says(fmt::format(
      "<looking up names 2 4>.*<listing the threads 3 6>.*<the earlier terminate handler 1>"
      "<the earlier signal handler {}>",
      internal::has_sanitizer() ? 6 : 1)));
  EXPECT_FALSE(outcome.says("every thread"));
}

TEST(CrashStep, BlocksAllButFaultsAndTimeouts) {
  const Outcome outcome = run_alone(kPatient, [] {
    before_each_step = [](std::string_view) {
      uint64_t blocked = 0;
      syscall(SYS_rt_sigprocmask, SIG_BLOCK, nullptr, &blocked, sizeof blocked);
      for (int signal = 1; signal <= internal::StepTimer::signal(); ++signal) {
        const bool is_open = (blocked >> (signal - 1)) % 2 == 0;
        if (is_open && signal != SIGKILL && signal != SIGSTOP) say(fmt::format("{} ", signal));
      }
      syscall(SYS_exit_group, 0);  // TSan's _exit would object to being called from the report.
    };
    install_crash_handler();
    std::abort();
  });
  EXPECT_EQ(outcome.output, fmt::format("{} {} {} {} {} {} {} ", SIGILL, SIGABRT, SIGBUS, SIGFPE,
                                        SIGSEGV, SIGALRM, internal::StepTimer::signal()));
}

TEST(CrashStep, WaitsForAnotherThreadsReportButNotForEver) {
  const Outcome outcome = run_alone(kPatient, [] {
    before_each_step = [](std::string_view step) {
      if (step == "waiting for another report") hurry_next_timer();
    };
    install_crash_handler();
    static std::optional<internal::ReportLock> lock;
    const Bystander stuck("stuck", [] { lock.emplace(); });
    std::abort();
  });
  EXPECT_TRUE(outcome.died_by(SIGABRT));
  EXPECT_TRUE(outcome.says("note: waiting for another report took longer"));
}

TEST(CrashStep, AnErrorOnAnotherThreadNeitherHoldsItUpNorEndsTheProcess) {
  const Scratch scratch;
  for (const std::string halts : {"0", "1"}) {
    const std::string options = "report_timeout_ms=20000:symbolizer=" + scratch.write_symbolizer() +
                                ":halt_on_error=" + halts + ":json_path=" + scratch.path(halts);
    const Outcome outcome = run_alone(options, [] {
      static std::atomic<bool> is_crashing = false;
      before_each_step = [](std::string_view) {
        is_crashing = true;
        struct stat json = {};
        const char* const path = internal::report_settings().json_path.c_str();
        eventually([&] { return stat(path, &json) == 0 && json.st_size > 0; });
      };
      install_crash_handler();
      std::thread(std::abort).detach();
      eventually([] { return is_crashing.load(); });
      internal::report({internal::kHang, "meanwhile"});
    });
    EXPECT_TRUE(outcome.died_by(SIGABRT));
    EXPECT_TRUE(outcome.says("SUMMARY: tensan: hang.*SUMMARY: tensan: crash"));
    EXPECT_FALSE(outcome.says("note: "));
  }
}

TEST(CrashStep, ThatHangsInAChildOfACrashingParentIsOnlySkipped) {
  const Outcome outcome = run_alone(kPatient, [] {
    std::signal(SIGABRT, [](int) {
      before_each_step = [](std::string_view step) {
        if (step == "reading the task") hang_until_timeout();
      };
      if (_Fork() == 0) raise(SIGILL);
      int status = 0;
      wait(&status);
      _exit(WIFSIGNALED(status) ? WTERMSIG(status) : 0);
    });
    install_crash_handler();
    std::abort();
  });
  EXPECT_TRUE(outcome.exited_with(SIGILL));
  EXPECT_TRUE(outcome.says("SIGILL.*note: reading the task took longer"));
}

// Says which of the program's own handlers are called after the report.
std::string earlier_handlers_called(void (*end)(), void (*after_terminate_handler)()) {
  const Outcome outcome = run_alone(kPatient, [&] {
    static void (*then)() = after_terminate_handler;
    std::set_terminate([] { say("terminate "), then(); });
    std::signal(SIGABRT, [](int) { say("SIGABRT "); });
    std::signal(SIGILL, [](int) { say("SIGILL "); });
    install_crash_handler();
    end();
  });
  EXPECT_TRUE(outcome.died_by(SIGABRT));
  const std::string text = "\n" + outcome.output.substr(0, outcome.output.find("qemu: "));
  return text.substr(text.rfind('\n') + 1);
}

TEST(CrashStep, EarlierHandlersGetOnlyWhatTheyWouldHaveGot) {
  EXPECT_EQ(earlier_handlers_called(std::abort, std::abort), "SIGABRT ");
  EXPECT_EQ(earlier_handlers_called(std::terminate, std::abort), "terminate SIGABRT ");
  EXPECT_EQ(earlier_handlers_called(std::terminate, [] { raise(SIGILL); }), "terminate ");
  const auto abort_in_report = [] {
    before_each_step = [](std::string_view step) {
      if (step == "reading the task") std::abort();
    };
    std::terminate();
  };
  EXPECT_EQ(earlier_handlers_called(abort_in_report, std::abort), "terminate SIGABRT ");
}

}  // namespace

extern "C" void tensan_before_crash_step(const char* activity) {
  if (before_each_step != nullptr) before_each_step(activity);
  if (trouble == nullptr || steps_to_spare-- != 0) return;
  for (const char* text : {"<<", activity, ">>\n"}) say(text);
  trouble();
}

}  // namespace tensan::test
