// Which threads do the work. A lost wake-up shows as a task that has not started when all is idle.

#include <pthread.h>

#include <algorithm>
#include <deque>
#include <thread>

#include "tensan/engine/threads/openmp.h"
#include "tests/schedule/scenarios.h"
#include "tests/schedule/stand_ins.h"

namespace tensan::test {
namespace {

using namespace std::chrono_literals;

// A task that runs until the test ends it.
struct Job {
  void run() {
    has_started = true;
    wait_until([&] { return has_ended.load(); });
  }
  void push(Engine& engine, const TaskSpec& spec = {}) {
    engine.push(spec, [this] { run(); });
  }

  uint64_t var = 0;
  bool writes = false;
  int priority = 0;
  std::atomic<bool> has_started = false;
  std::atomic<bool> has_ended = false;
};

// The jobs that have not ended and that no earlier one blocks.
std::vector<Job*> unblocked(std::deque<Job>& jobs, bool has_started) {
  std::vector<Job*> found;
  for (auto job = jobs.begin(); job != jobs.end(); ++job) {
    const bool is_blocked = std::any_of(jobs.begin(), job, [&](const Job& earlier) {
      return !earlier.has_ended && earlier.var == job->var && (earlier.writes || job->writes);
    });
    EXPECT_FALSE(is_blocked && job->has_started);
    if (!job->has_ended && !is_blocked && job->has_started == has_started) found.push_back(&*job);
  }
  return found;
}

TENSAN_EXPLORE(Workers, AreNeverIdleWhileATaskCouldRunAndTakeTheHighestPriority, /*cost=*/2) {
  InspectedEngine engine(any_threaded_engine());
  const std::array vars = {engine.new_var(), engine.new_var(), engine.new_var()};
  std::deque<Job> jobs;
  std::vector<Job*> running;
  for (int turn = 0; turn < 12 || !running.empty(); ++turn) {
    if (turn < 12 && (running.empty() || choose(3) > 0)) {
      Job& job = jobs.emplace_back();
      job.var = choose(vars.size());
      job.writes = choose(3) == 0;
      job.priority = static_cast<int>(choose(5) + 1) / 2 - 1;
      TaskSpec spec = {.priority = job.priority};
      (job.writes ? spec.writes : spec.reads).push_back(vars[job.var]);
      job.push(engine, spec);
    } else {
      running[choose(running.size())]->has_ended = true;
    }
    wait_until_idle();

    const std::vector<Job*> before = std::exchange(running, unblocked(jobs, /*has_started=*/true));
    EXPECT_LE(other_threads("tensan-worker"), engine.workers());
    for (const Job* ready : unblocked(jobs, /*has_started=*/false)) {
      EXPECT_EQ(std::ssize(running), engine.workers());
      for (const Job* job : running) {
        EXPECT_TRUE(job->priority >= ready->priority || std::ranges::count(before, job) > 0);
      }
    }
  }
  engine.wait_all();
}

TENSAN_EXPLORE(Workers, StartOnlyAsTheyAreNeeded, /*cost=*/12) {
  InspectedEngine engine(quick_options("workers=3"));
  wait_until_idle();
  for (int i = 0; i < 3; ++i) {
    engine.push({}, step);
    wait_until_idle();
    EXPECT_EQ(other_threads("tensan-worker"), 1);
  }
}

TENSAN_EXPLORE(Workers, GetTheBudgetThatALoopOrAWaitingTaskGivesUp, /*cost=*/6) {
  InspectedEngine engine(quick_options("workers=3"));
  const Var var = engine.new_var();
  Job chunk;
  Job awaited;
  Job waiter;
  Job queued;
  Meeting all_chunks(3);
  const ScheduledThread looper([&] {
    const EngineScope scope(engine);
    parallel_for(0, 3, 1, [&, own_id = std::this_thread::get_id()](int64_t, int64_t) {
      all_chunks.attend();
      if (std::this_thread::get_id() == own_id) chunk.run();
    });
  });
  wait_until_idle();
  awaited.push(engine, {.writes = {var}});
  engine.push({}, [&] {
    waiter.run();
    engine.wait(var);
  });
  wait_until_idle();
  queued.push(engine);
  wait_until_idle();
  EXPECT_FALSE(queued.has_started);

  (choose(2) == 0 ? chunk : waiter).has_ended = true;
  wait_until_idle();
  EXPECT_TRUE(queued.has_started);
  for (Job* job : {&chunk, &awaited, &waiter, &queued}) job->has_ended = true;
  engine.wait_all();
}

TENSAN_EXPLORE(Workers, TakeWhatANestedWaitHasUnblocked, /*cost=*/6) {
  InspectedEngine engine(quick_options("workers=2"));
  const Var var = engine.new_var();
  Job outer;
  Job inner;
  Job later;
  engine.push({}, [&] {
    inner.push(engine, {.writes = {var}});
    engine.wait(var);
    outer.run();
  });
  wait_until_idle();
  later.push(engine, {.writes = {var}});
  wait_until_idle();
  inner.has_ended = true;
  wait_until_idle();
  EXPECT_TRUE(later.has_started);
  outer.has_ended = later.has_ended = true;
  engine.wait_all();
}

// What share of many tasks, each of that length, start while another one is running.
double overlap_of_tasks(Engine& engine, std::chrono::nanoseconds length) {
  constexpr int kTasks = 500;
  std::atomic<int> running = 0;
  std::atomic<int> overlaps = 0;
  for (int i = 0; i < kTasks; ++i) {
    engine.push({}, [&] {
      overlaps += running++ > 0 ? 1 : 0;
      pass_time(length);
      --running;
    });
  }
  engine.wait_all();
  return overlaps / double{kTasks};
}

TENSAN_EXPLORE(Workers, LeaveTinyTasksToOneOfThemAndShareLongerOnes, /*cost=*/12) {
  // With a coarser clock, no task looks tiny.
  const auto now = std::chrono::steady_clock::now();
  if (std::chrono::steady_clock::now() - now > 5us) return;
  Engine engine(quick_options("workers=2"));
  EXPECT_LT(overlap_of_tasks(engine, 100ns), 0.3);
  EXPECT_GT(overlap_of_tasks(engine, 20us), 0.8);
  EXPECT_LT(overlap_of_tasks(engine, 100ns), 0.3);
}

TENSAN_EXPLORE(Workers, GiveATasksOpenMpRegionsTheUnusedBudget, /*cost=*/8) {
  constexpr std::array kBudgets = {2, 3, kOpenMpThreads + 1};
  const int budget = kBudgets[choose(kBudgets.size())];
  InspectedEngine engine(quick_options(fmt::format("workers={}", budget)));
  const auto push_expecting = [&](Job& job, int threads) {
    engine.push({}, [&job, threads] {
      EXPECT_EQ(internal::openmp_threads(), std::min(threads, kOpenMpThreads));
      internal::set_openmp_threads(1);
      job.run();
    });
    wait_until_idle();
  };
  for (int round = 0; round < 2; ++round) {
    std::array<Job, 2> jobs;
    push_expecting(jobs[0], budget);
    push_expecting(jobs[1], budget - 1);
    for (Job& job : jobs) job.has_ended = true;
    engine.wait_all();
  }

  Engine naive(quick_options("engine=naive:workers=2"));
  naive.push({}, [] { EXPECT_EQ(internal::openmp_threads(), kOpenMpThreads); });
}

size_t default_stack_kb() {
  pthread_attr_t attributes;
  size_t bytes = 0;
  pthread_attr_init(&attributes);
  pthread_attr_getstacksize(&attributes, &bytes);
  pthread_attr_destroy(&attributes);
  return bytes / 1024;
}

// The second worker is stuck in a wait, so only the waiting thread could help with the loop.
TENSAN_EXPLORE(AWaitingThread, RunsChunksOnlyForItsVariableAndOnALargeEnoughStack, /*cost=*/4) {
  const bool has_room = choose(4) > 0;
  const size_t worker_kb = default_stack_kb() * (has_room ? 8 : 9) / 8;
  InspectedEngine engine(quick_options(fmt::format("workers=2:worker_stack_kb={}", worker_kb)));
  const ScheduledThread waiter([&] {
    const std::thread::id own_id = std::this_thread::get_id();
    for (int round = 0; round < 2; ++round) {
      const Var looped = engine.new_var();
      const Var later = engine.new_var();
      const bool is_for_its_variable = choose(3) > 0;
      Latch worker_is_stuck;
      std::atomic<int> helped = 0;
      engine.push({.writes = {looped}}, [&] {
        worker_is_stuck.wait();
        parallel_for(0, 3, 1, [&](int64_t, int64_t) {
          std::this_thread::get_id() == own_id ? void(++helped) : pass_time(1s);
        });
      });
      engine.push({.writes = {later}}, [&] { engine.wait(looped); });
      wait_until_idle();
      worker_is_stuck.open();
      wait_until_idle();
      engine.wait(is_for_its_variable ? looped : later);
      EXPECT_EQ(helped, has_room && is_for_its_variable ? 2 : 0);
      engine.wait_all();
    }
  });
}

}  // namespace
}  // namespace tensan::test
