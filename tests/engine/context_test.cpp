// Errors, crashes and other reports say which task they came from.

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <mutex>
#include <stdexcept>
#include <thread>

#include "tensan/base/build.h"
#include "tensan/diag/crash_handler.h"
#include "tensan/engine/parallel_for.h"
#include "tests/support/alone.h"
#include "tests/support/engines.h"
#include "tests/support/errors.h"
#include "tests/support/faults.h"

namespace tensan::test {
namespace {

[[gnu::noinline]] void queue_step(Engine& engine, void (*body)()) {
  engine.push({.name = "scale"}, body);
  keep_frame();
}

[[gnu::noinline]] void train(Engine& engine, void (*body)()) {
  queue_step(engine, body);
  engine.wait_all();
  keep_frame();
}

// The task, and the whole stack that pushed it.
constexpr const char* kContext =
    "\ntask 'scale' was pushed here:\n    #0 ~queue_step~context_test.cpp:~\n    #1 ~train";

Error error_from_task(const std::string& options) {
  Engine engine(parse_options(options));
  try {
    train(engine, [] { throw Error("the message").in_context("scale"); });
  } catch (const Error& error) {
    return error;
  }
  return Error("nothing was thrown");
}

Outcome crash_in_task(const std::string& options, void (*body)()) {
  return run_alone("push_traces=1:" + options, [&] {
    Engine& engine = default_engine();  // Its workers start before the handler is installed.
    install_crash_handler();
    std::thread([&] { train(engine, body); }).join();  // Where GoogleTest catches nothing.
  });
}

using Context = testing::TestWithParam<std::string>;
TENSAN_TEST_ON(Context, (std::vector<std::string>{"engine=threaded", "engine=naive",
                                                  "engine=shuffle", "engine=audit"}));

TEST_P(Context, OfAnError) {
  const Error error = error_from_task("push_traces=1:" + GetParam());
  EXPECT_EQ(error.task_name(), "scale");
  EXPECT_TRUE((Outcome{.output = error.to_string()}.says(
      std::string("^scale: the message\n    #0 ~context_test.cpp.*") + kContext)));
}

TEST_P(Context, OfACrash) {
  const Outcome outcome = crash_in_task(GetParam(), write_near_null);
  EXPECT_TRUE(outcome.died_by(SIGSEGV));
  EXPECT_TRUE(outcome.says(std::string("tensan: crash.*write_near_null.*") + kContext));
  EXPECT_EQ(outcome.count("was pushed here"), 1U);
  EXPECT_EQ(outcome.count("to replay this run"), GetParam() == "engine=shuffle" ? 1U : 0U);
}

TEST_P(Context, OfAnyExceptionThatNothingCatches) {
  const Outcome outcome = crash_in_task(GetParam(), [] { throw std::domain_error("negative"); });
  EXPECT_TRUE(outcome.died_by(SIGABRT));
  EXPECT_TRUE(outcome.says(std::string(": negative\n.*") + kContext));
  EXPECT_TRUE(outcome.says("SUMMARY: tensan: crash ~context_test.cpp"));
}

#if TENSAN_ASAN
TEST_P(Context, OfAnAsanReport) {
  const Outcome outcome = run_alone(GetParam(), [] {
    train(default_engine(), [] { opaque(std::make_unique<int>().get()[opaque(1)]); });
  });
  EXPECT_TRUE(outcome.exited_with(66));
  EXPECT_TRUE(outcome.says(std::string("SUMMARY: ~heap-buffer-overflow.*") + kContext));
}
#endif

TEST(PushTraces, AreOnInCheckedBuilds) {
  EXPECT_EQ(error_from_task("").pushed_at().frames().size() > 1, internal::kChecked);
  const std::string only_the_caller = error_from_task("push_traces=0").pushed_at().to_string();
  EXPECT_TRUE(contains(only_the_caller, "queue_step"));
  EXPECT_FALSE(contains(only_the_caller, "train"));
  EXPECT_TRUE(Error("outside any task").pushed_at().empty());
}

TEST(BadSuppressions, AreRefusedWhenAnEngineIsMade) {
  const Outcome outcome = run_alone("suppressions=/no/such/file", [] { default_engine(); });
  EXPECT_FALSE(outcome.exited_with(0));
  EXPECT_TRUE(outcome.says("/no/such/file"));
}

TEST(WorkerOverflow, NamesTheOptionToRaise) {
  for (const char* scheduler : {"threaded", "audit"}) {
    const Outcome outcome =
        crash_in_task(std::string("worker_stack_kb=1024:engine=") + scheduler, use_stack<1400>);
    EXPECT_TRUE(outcome.died_by(SIGSEGV));
    EXPECT_TRUE(outcome.says(std::string("stack-overflow\n~'tensan-~of 1024 KiB.*") + kContext +
                             ".*use_stack~: 140. KiB~\n~raise worker_stack_kb"));
  }
}

TEST(WorkerOverflow, InALoopOnOpenMp) {
  const Outcome outcome = crash_in_task("workers=2:parallel=openmp", [] {
    const pid_t owner = gettid();
    parallel_for(0, 2, 1, [&](int64_t, int64_t) { gettid() == owner ? void(sleep(60)) : ping(); });
  });
  EXPECT_TRUE(outcome.says(std::string("stack-overflow.*") + kContext + ".*raise OMP_STACKSIZE"));
}

[[gnu::noinline]] void lock_twice() {
  static std::mutex mutex;
  std::thread([] { mutex.lock(), sleep(1000); }).detach();
  eventually([] { return mutex.try_lock() ? (mutex.unlock(), false) : true; });
  mutex.lock();
  keep_frame();
}

TEST(HangReport, ShowsWhereEachThreadIs) {
  const Outcome outcome =
      run_alone("hang_timeout_s=0.5:workers=1", [] { train(default_engine(), lock_twice); });
  EXPECT_TRUE(outcome.exited_with(66));
  EXPECT_TRUE(outcome.says("'tensan-worker', in task 'scale':\n(    #~\n)*    #~lock_twice"));
  EXPECT_TRUE(outcome.says("\nthread [0-9]+ ~:\n(    #~\n)*    #~train"));
}

}  // namespace
}  // namespace tensan::test
