// What the list of every thread's stack shows, and what it says is missing.

#include <unwind.h>

#include <cerrno>
#include <list>

#include "tensan/base/system/thread.h"
#include "tensan/diag/crash/thread_stacks.h"
#include "tensan/diag/crash_handler.h"
#include "tensan/diag/report.h"
#include "tensan/diag/unwind/script_stack.h"
#include "tests/diag/harness.h"
#include "tests/support/eventually.h"
#include "tests/support/failing_calls.h"
#include "tests/support/faults.h"

namespace tensan::test {
namespace {

// Without names, a listing is quick. The long timeout is for a busy machine.
constexpr const char* kNoNames = "symbolizer=/nonexistent:report_timeout_ms=20000";
constexpr const char* kNoNamesNote = "note: no symbolizer was found~\n";

constinit thread_local const char* own_script = nullptr;

// Starts a thread that sleeps until the process ends. All such threads have the same stack.
void start_sleeper(const char* name, const char* task = nullptr, const char* script = nullptr) {
  std::atomic<pid_t> id = 0;
  std::thread([=, &id] {
    internal::name_this_thread(name);
    work_for_task(task);
    own_script = script;
    for (id = gettid(); opaque(true);) sleep(1000);
  }).detach();
  std::array<char, 64> buffer;
  eventually([&] {
    const std::string_view status = internal::read_thread_file(id, "stat", buffer);
    return status.find(") S ") != std::string_view::npos;
  });
}

// TSan and QEMU each have a thread of their own, which blocks every signal.
size_t count_deaf_runtime_threads() {
  const Bystander first("first");  // TSan starts its thread with the program's first.
  return count_threads() - 2;
}

TEST(ThreadListing, FollowsAFindingWithoutTheReportingThread) {
  check_alone(kNoNames, [] {
    Capture errors;
    start_sleeper("sleeper", "scale");
    internal::report({internal::kLostError, "plain"});
    EXPECT_EQ(errors.take().count("thread"), 0U);
    internal::report_with_thread_stacks({internal::kLostError, "listed"});
    EXPECT_TRUE(errors.take().says(
        fmt::format("SUMMARY~\n=={}==tensan: the stack of every thread\n"
                    "thread [0-9]+ 'sleeper', in task 'scale':\n(    #~\n)+(note: 1 more~\n)?{}$",
                    getpid(), kNoNamesNote)));
  });
}

TEST(ThreadListing, CountsTheThreadsThatItCannotRead) {
  const Scratch scratch;
  check_alone("report_timeout_ms=20000:symbolizer=" + scratch.write_symbolizer(), [] {
    FakeLauncher& launcher = FakeLauncher::embed();
    std::list<Bystander> deaf;
    const size_t least = count_deaf_runtime_threads();
    for (size_t missing = least; missing <= least + 2; ++missing) {
      launcher.text = "";
      print_thread_stacks();
      internal::print_with_all_stacks({.kind = internal::kHang, .message = "stuck"},
                                      FakeSignal(SIGQUIT, 0, 0, 0x1000, 0).context);
      const auto note = [&](const char* text) { return missing > 0 ? text : ""; };
      EXPECT_TRUE(Outcome{.output = launcher.text}.says(fmt::format(
          fmt::runtime(std::string("^~every thread\nthread {0} ~:\n") +
                       "(    #~the_function~\n|    ~ frames of the runtime\n)+" +
                       note("note: {1} more could not be read\n") +
                       "=={0}==ERROR: tensan: hang\nstuck\nthread {0} ~:\n    #0 0x1000 ~\n" +
                       note("note: the stacks of {1} more threads could not be read\n") +
                       "SUMMARY~\n$"),
          getpid(), missing)));
      deaf.emplace_back("deaf", block_all_signals);
    }
  });
}

TEST(ThreadListing, InAFindingHasNamesAndJson) {
  const Scratch scratch;
  check_alone("report_timeout_ms=20000:symbolizer=" + scratch.write_symbolizer(), [] {
    const FakeLauncher& launcher = FakeLauncher::embed();
    start_sleeper("sleeper");
    internal::print_with_all_stacks({.kind = internal::kHang},
                                    FakeSignal(SIGQUIT, 0, 0, 0x1000, 0).context);
    EXPECT_TRUE(
        Outcome{.output = launcher.text}.says("'sleeper':\n(    [.]~\n)?    #~the_function"));
    EXPECT_TRUE(Outcome{.output = launcher.json}.says("^~hang~0x1000~the_function~'sleeper'~\n$"));
  });
}

#ifdef __x86_64__  // Under QEMU, a thread that /proc shows asleep may be anywhere.
TEST(ThreadListing, GroupsEqualStacksUnlessThereIsMoreToSay) {
  check_alone(kNoNames, [] {
    Capture errors;
    internal::embedding.read_script_stack = [](internal::ScriptStack& stack) {
      if (own_script != nullptr) stack.add({.function = own_script, .file = "train.py", .line = 3});
    };
    start_sleeper("worker", "first");
    start_sleeper("idle");
    start_sleeper("python", nullptr, "step");
    start_sleeper("idle too");
    start_sleeper("python too", nullptr, "step");
    start_sleeper("worker", "second");
    work_for_task("own");
    print_thread_stacks();
    EXPECT_TRUE(
        errors.take().says("every thread\nthread ~, in task 'own':\n(    #~\n)+"
                           "thread [0-9]+ 'worker', in task 'first':\n(    #~\n)+"
                           "thread [0-9]+ 'idle', and 1 more like it:\n(    #~\n)+"
                           "thread [0-9]+ 'python', and 1 more like it:\n(    ~\n)+  in Python:\n "
                           "   #0 in step train.py:3\n"
                           "thread [0-9]+ 'worker', in task 'second':\n(    #~\n)+note: "));
  });
}
#endif

TEST(ThreadListing, ShowsAtMost96Stacks) {
  check_alone(kNoNames, [] {
    Capture errors;
    internal::embedding.read_script_stack = [](internal::ScriptStack& stack) {
      stack.add({.function = "step", .line = gettid()});
    };
    for (int i = 0; i < 100; ++i) start_sleeper("sleeper");
    print_thread_stacks();
    const Outcome text = errors.take();
    EXPECT_EQ(text.count("\nthread "), 96U);
    EXPECT_EQ(text.count("in Python:"), 96U);
    EXPECT_EQ(text.count(fmt::format("note: {} more could", count_threads() - 96)), 1U);
  });
}

// libgcc's unwinder may hold its own lock there.
TEST(ThreadListing, DoesNotUnwindAThreadThatIsUnwinding) {
  check_alone(kNoNames, [] {
    Capture errors;
    const std::jthread unwinding([](const std::stop_token& stop) {
      internal::name_this_thread("unwinding");
      while (!stop.stop_requested())
        _Unwind_Backtrace([](_Unwind_Context*, void*) { return _URC_NO_REASON; }, nullptr);
    });
    Outcome text;
    ASSERT_TRUE(eventually([&] {
      internal::list_threads(nullptr);
      text = errors.take();
      return text.says("'unwinding':\n    #0 ~libgcc_s");
    }));
    EXPECT_TRUE(text.says("'unwinding':\n    #0 ~\nnote: "));
  });
}

TEST(ThreadListing, ASecondOneMeanwhileAsksNoOtherThread) {
  check_alone(kNoNames, [] {
    Capture errors;
    start_sleeper("sleeper");
    internal::sys::set_injector([](const char* call) {
      if (std::string_view(call) == "getdents64") {
        internal::sys::set_injector(nullptr);
        internal::list_threads(nullptr);
      }
      return internal::sys::Fault();
    });
    internal::list_threads(nullptr);
    EXPECT_TRUE(errors.take().says(
        "^~every thread\nnote: 1 more could not be read\n~every thread\n~'sleeper':\n"));
  });
}

TEST(ThreadListing, CanBeRepeatedAndKeepsNothing) {
  check_alone(kNoNames, [] {
    Capture errors;
    print_thread_stacks();
    const size_t descriptors = count_descriptors();
    const size_t bytes = count_mapped_bytes();
    for (int i = 0; i < 16; ++i) print_thread_stacks();
    EXPECT_EQ(count_descriptors(), descriptors);
    EXPECT_LT(count_mapped_bytes(), bytes + (8U << 20));

    start_sleeper("sleeper");
    print_thread_stacks();
    EXPECT_EQ(errors.take().count("'sleeper'"), 1U);
  });
}

TEST(ThreadListing, SaysSoIfThereIsNoMemory) {
  Capture errors;
  const FailingCalls failing("mmap", {.error = ENOMEM});
  print_thread_stacks();
  EXPECT_EQ(errors.take().output, "tensan: no memory to list the threads\n");
}

TEST(StacksSignal, DisturbsTheProgramAsLittleAsItCan) {
  check_alone(fmt::format("{}:stacks_signal={}", kNoNames, SIGHUP), [] {
    Capture errors;
    install_crash_handler();
    errno = EDOM;
    raise(SIGHUP);
    EXPECT_EQ(errno, EDOM);
    EXPECT_TRUE(errors.take().says("the stack of every thread"));
    struct sigaction action = {};
    sigaction(SIGHUP, nullptr, &action);
    EXPECT_EQ(action.sa_flags & (SA_RESTART | SA_ONSTACK), SA_RESTART | SA_ONSTACK);
  });
}

TEST(StacksSignal, CannotBeOneThatReportsUse) {
  for (const int signal : {SIGURG, SIGSEGV}) {
    const Outcome outcome =
        run_alone(fmt::format("stacks_signal={}", signal), install_crash_handler);
    EXPECT_TRUE(outcome.exited_with(2));
    EXPECT_TRUE(outcome.says(fmt::format("stacks_signal={} is not a signal that can be", signal)));
  }
}

}  // namespace
}  // namespace tensan::test
