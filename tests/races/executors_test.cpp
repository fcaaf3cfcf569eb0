#include "tensan/engine/audit/executors.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <map>
#include <set>

#include "tensan/diag/crash/signal_stack.h"
#include "tests/races/asleep.h"
#include "tests/races/records.h"
#include "tests/support/eventually.h"
#include "tests/support/failing_calls.h"

namespace tensan::internal {
namespace {

using test::eventually;

TEST(SpinSemaphore, OnlyAPostEndsAWait) {
  static std::atomic<int> signals;
  signals = 0;
  struct sigaction action = {};
  action.sa_handler = [](int /*signal*/) { ++signals; };
  sigaction(SIGUSR1, &action, nullptr);
  SpinSemaphore semaphore;
  std::atomic<pid_t> waiter = 0;
  std::atomic<int> passes = 0;
  std::thread thread([&] {
    waiter = gettid();
    for (; passes < 2; ++passes) semaphore.await();
  });
  const auto settles_at = [&](int count) {
    return eventually([&] { return passes > count || (passes == count && is_asleep(waiter)); }) &&
           passes == count;
  };
  EXPECT_TRUE(settles_at(0));
  pthread_kill(thread.native_handle(), SIGUSR1);
  EXPECT_TRUE(eventually([] { return signals == 1; }));
  EXPECT_TRUE(settles_at(0));
  semaphore.post();
  EXPECT_TRUE(settles_at(1));
  semaphore.post();
  thread.join();
  std::signal(SIGUSR1, SIG_DFL);
}

TEST(Caller, RunsEachErrandOnceAndToItsEnd) {
  Caller caller;
  std::vector<std::thread::id> runners;
  const std::jthread executor([&] {
    for (size_t count = 1; count <= 50; ++count) {
      caller.run([&] { runners.push_back(std::this_thread::get_id()); });
      EXPECT_EQ(runners.size(), count);
    }
    caller.release();
  });
  caller.serve();
  EXPECT_EQ(runners, std::vector(50, std::this_thread::get_id()));
}

class TestExecutors {
 public:
  static constexpr size_t kStackBytes = size_t{1} << 20;

  explicit TestExecutors(bool spreads_tasks, uint64_t seed = 0)
      : executors_(kStackBytes, seed, spreads_tasks) {}
  TestExecutors(const TestExecutors&) = delete;
  TestExecutors& operator=(const TestExecutors&) = delete;
  ~TestExecutors() { executors_.stop(); }

  Executors* operator->() { return &executors_; }

  Turn run(const std::string& name, const std::vector<Turn>& predecessors = {},
           Function<> body = {}) {
    Task task;
    task.name = name;
    if (name == "delete_var") task.kind = TaskKind::kDelete;
    Turn given = {SIZE_MAX, 0};
    executors_.run(task, predecessors, [&](Turn turn, Caller* caller) {
      given = turn;
      was_on_caller = caller == nullptr;
      if (body) body();
    });
    return given;
  }

  bool was_on_caller = false;

 private:
  const HiddenFromTsan hidden_;
  Executors executors_;
};

std::string thread_name() {
  std::array<char, 16> name = {};
  pthread_getname_np(pthread_self(), name.data(), name.size());
  return name.data();
}

TEST(Executors, OneThreadServesUnlessTasksNest) {
  TestExecutors executors(/*spreads_tasks=*/false);
  std::vector<pid_t> threads;
  const auto note = [&] { threads.push_back(gettid()); };
  for (int i = 0; i < 2; ++i)
    executors.run("outer", {}, [&] { note(), executors.run("", {}, note); });
  ASSERT_EQ(threads.size(), 4U);
  EXPECT_EQ(threads, (std::vector{threads[0], threads[1], threads[0], threads[1]}));
  EXPECT_EQ((std::set{gettid(), threads[0], threads[1]}).size(), 3U);
}

TEST(Executors, AThreadCanReportFaultsWhateverItsCreatorBlocks) {
  std::jthread([] {
    sigset_t mask;
    sigfillset(&mask);
    pthread_sigmask(SIG_BLOCK, &mask, nullptr);
    TestExecutors(false).run("", {}, [&] {
      EXPECT_STREQ(this_thread_stack().size_setting, kWorkerStackSetting);
      pthread_sigmask(SIG_BLOCK, nullptr, &mask);
    });
    EXPECT_FALSE(sigismember(&mask, SIGSEGV));
    EXPECT_TRUE(sigismember(&mask, SIGTERM));
  }).join();
}

TEST(Executors, AreRenamedOnlyForTheTaskThatDisownsItsThreads) {
  TestExecutors executors(false);
  std::vector<std::string> names;
  const auto note_and_disown = [&] {
    names.push_back(thread_name());
    disown_new_threads();
    names.push_back(thread_name());
  };
  executors.run("", {}, note_and_disown);
  executors.run("", {}, note_and_disown);
  const std::string own = thread_name();
  note_and_disown();
  EXPECT_EQ(names, (std::vector<std::string>{kExecutorName, "tensan-async", kExecutorName,
                                             "tensan-async", own, own}));
}

TEST(Executors, TheCallerRunsAJobIfNoThreadCan) {
  for (const bool spreads_tasks : {false, true}) {
    TestExecutors executors(spreads_tasks);
    {
      const test::FailingCalls failing("pthread_create", {EAGAIN});
      // A job that nests would find the lock held.
      executors.run("", {}, [&] { executors.run(""); });
      EXPECT_TRUE(executors.was_on_caller);
    }
    EXPECT_EQ(executors.run("delete_var").executor, 0U);
    EXPECT_FALSE(executors.was_on_caller);
    executors->disable();
    executors.run("");
    EXPECT_TRUE(executors.was_on_caller);
  }
}

TEST(Executors, StopWaitsForTheThreadsToEnd) {
  static std::atomic<int> ended;
  struct Counter {
    ~Counter() { ++ended; }
  };
  const int before = ended;
  TestExecutors executors(false);
  for (int round = 1; round <= 10; ++round) {
    executors.run("", {}, [] { thread_local const Counter counter; });
    executors->stop();
    ASSERT_EQ(ended, before + round);
  }
}

// Runs unrelated tasks, and checks that neighbours never share a thread. Returns the threads.
std::vector<size_t> spread(TestExecutors& executors, size_t count, bool are_alike) {
  std::vector<size_t> threads;
  std::map<size_t, size_t> latest;
  for (size_t i = 0; i < count; ++i) {
    const size_t thread = executors.run(are_alike ? "loop" : std::to_string(i)).executor;
    EXPECT_NE(thread, 0U) << "the first thread is for deletions";
    if (latest.contains(thread)) {
      EXPECT_GT(i - latest[thread] - 1, 128U);
    }
    latest[thread] = i;
    threads.push_back(thread);
  }
  return threads;
}

TEST(SpreadExecutors, ALoopSharesItsThreadsAndLeavesThoseOfOtherTasksAlone) {
  std::vector<std::vector<size_t>> by_seed;
  for (const uint64_t seed : {0U, 7U}) {
    TestExecutors executors(/*spreads_tasks=*/true, seed);
    const size_t rare = executors.run("rare").executor;
    const std::vector<size_t>& threads = by_seed.emplace_back(spread(executors, 250, true));
    EXPECT_EQ(std::ranges::count(threads, rare), 0);
    EXPECT_LT(std::ranges::max(threads), 150U);
  }
  EXPECT_LT(std::ranges::max(by_seed[0]), std::ranges::max(by_seed[1]))
      << "the seed must vary the distance at which tasks share a thread";
}

TEST(SpreadExecutors, StayWithinTsansClocks) {
  TestExecutors executors(true);
  const std::vector<size_t> threads = spread(executors, 400, /*are_alike=*/false);
  EXPECT_EQ(std::ranges::max(threads), 199U);
  EXPECT_EQ(threads[198], 199U) << "no thread is reused while a new one can be had";
}

TEST(SpreadExecutors, ATaskTakesOverTheThreadOfItsPredecessor) {
  TestExecutors executors(true);
  const Turn first = executors.run("");
  const Turn second = executors.run("", {Turn(), first});
  EXPECT_EQ(second.executor, first.executor);

  const Turn sibling = executors.run("", {first});
  EXPECT_NE(sibling.executor, first.executor) << "it does not follow that thread's latest task";

  Turn nested;
  const Turn outer = executors.run(
      "", {second}, [&] { nested = executors.run("", {{second.executor, sibling.ticket + 1}}); });
  EXPECT_EQ(outer.ticket, sibling.ticket + 1);
  EXPECT_NE(nested.executor, outer.executor) << "that thread is busy";

  executors->stop();
  EXPECT_EQ(executors.run("", {first, nested}).executor, 1U) << "those threads have ended";
}

TEST(SpreadExecutors, DeletionsUseUpNoThreadsOrTurns) {
  TestExecutors executors(true);
  const Turn before = executors.run("");
  for (int i = 0; i < 3; ++i) EXPECT_EQ(executors.run("delete_var", {before}).executor, 0U);
  const Turn after = executors.run("");
  EXPECT_EQ(after.executor, before.executor + 1);
  EXPECT_EQ(after.ticket, before.ticket + 1);
  executors.run("delete_var", {}, [&] { EXPECT_NE(executors.run("delete_var").executor, 0U); });
}

}  // namespace
}  // namespace tensan::internal
