// Forks at any step of the engine. Checked builds assert its invariants on both sides of each.

#include <optional>

#include "tensan/base/sync/fork.h"
#include "tensan/engine/threads/openmp.h"
#include "tensan/tensor/pool.h"
#include "tests/schedule/scenarios.h"
#include "tests/schedule/stand_ins.h"
#include "tests/support/child.h"
#include "tests/support/errors.h"
#include "tests/support/failing_calls.h"

namespace tensan::test {
namespace {

using namespace std::chrono_literals;

// Finishes what the child inherited. Tasks fail if they were under way on another thread.
void drain(Engine& engine) {
  for (bool has_thrown = true; std::exchange(has_thrown, false);) {
    try {
      engine.wait_all();
    } catch (...) {
      has_thrown = true;
    }
  }
}

void check_in_child(const std::function<void()>& checks) {
  EXPECT_TRUE(succeeds_in_child([&] {
    checks();
    return !testing::Test::HasFailure();
  }));
}

// Forks as a task does, without pausing any engine. But the child is outside any task.
void check_in_abrupt_child(const std::function<void()>& checks) {
  internal::this_thread.in_loop = true;
  check_in_child([&] {
    internal::this_thread.in_loop = false;
    checks();
  });
  internal::this_thread.in_loop = false;
}

void pause_and_resume(InspectedEngine& engine) {
  engine.core().pause();
  engine.core().resume();
}

// For a child. It ends by destroying the engine, which must have a watchdog.
void expect_whole(std::optional<InspectedEngine>& engine) {
  drain(*engine);
  EXPECT_TRUE(works(*engine));
  const bool has_threads = !internal::tsan_lost_this_child();
  if (has_threads && engine->options().engine == EngineKind::kThreaded) {
    Meeting meeting(engine->workers());
    engine->push({}, [&, chunks = engine->workers()] {
      parallel_for(0, chunks, 1, [&](int64_t, int64_t) { meeting.attend(); });
    });
    engine->wait_all();
  }
  wait_until_idle();
  EXPECT_EQ(other_threads("tensan-watchdog"), has_threads ? 1 : 0);
  engine.reset();
  EXPECT_EQ(other_threads(), 0);
}

// Under `audit`, a variable is checked less strictly while an unfinished task has it.
void expect_audited(Engine& engine, Var var, int& value) {
  if (engine.options().engine != EngineKind::kAudit) return;
  engine.push({}, [&] {
    engine.note_access(var);
    ++value;
  });
  engine.wait_all();
  engine.push({.writes = {var}}, [] {});
  engine.note_access(var);
  engine.wait(var);
  const Texts findings = take_findings();
  ASSERT_EQ(findings.size(), 2U);
  EXPECT_TRUE(contains(findings[0], "undeclared-write"));
  EXPECT_TRUE(contains(findings[1], "missing-wait"));
}

TENSAN_EXPLORE(Fork, WithWorkInFlightLeavesBothSidesToFinishIt) {
  std::optional<InspectedEngine> engine(any_engine());
  Counter counter(*engine);
  counter.push(3);
  interrupt_later();
  EXPECT_TRUE(succeeds_in_child([&] {
    const bool carries_on =
        (choose(2) == 0 || succeeds_in_child([&] { return counter.carries_on(); })) &&
        counter.carries_on();
    engine.reset();
    return carries_on;
  }));
  EXPECT_TRUE(counter.carries_on());
}

TENSAN_EXPLORE(Fork, LeavesTheParentsTasksToStartWithoutAWait) {
  InspectedEngine engine(choose(3) == 0 ? quick_options("engine=naive") : any_threaded_engine());
  std::atomic<int> count = 0;
  const ScheduledThread forker([&] {
    interrupt_later();
    EXPECT_TRUE(succeeds_in_child([] { return true; }));
  });
  for (int i = 0; i < 4; ++i) engine.push({}, [&] { ++count; });
  wait_until([&] { return count == 4; });
}

TENSAN_EXPLORE(Fork, BesideAnyProgram) {
  InspectedEngine engine(any_engine());
  const ScheduledThread forker([&] {
    interrupt_later();
    EXPECT_TRUE(succeeds_in_child([&] {
      const bool is_working = works(engine);
      drain(engine);
      return is_working;
    }));
  });
  run_any_program(engine);
}

TENSAN_EXPLORE(Fork, FromTwoThreadsAtOnce) {
  InspectedEngine engine(any_engine());
  const auto count_and_fork = [&] {
    Counter counter(engine);
    counter.push(1);
    EXPECT_TRUE(succeeds_in_child([&] { return counter.carries_on(); }));
    EXPECT_TRUE(counter.carries_on());
  };
  const ScheduledThread other(count_and_fork);
  count_and_fork();
}

// Such a fork cannot wait for the other tasks, so the child loses those that are running.
TENSAN_EXPLORE(Fork, FromATask) {
  InspectedEngine engine(any_threaded_engine());
  const Var other = engine.new_var();
  const auto has_run = std::make_unique<std::atomic<bool>>(false);
  engine.push({.writes = {other}}, [&] {
    EXPECT_TRUE(works(engine));
    *has_run = true;
  });
  engine.push({}, [&] {
    interrupt_later();
    EXPECT_TRUE(succeeds_in_child([&] {
      const std::string outcome = message_of([&] { engine.wait(other); });
      return (*has_run || contains(outcome, "unfinished on another thread")) && works(engine);
    }));
  });
  engine.wait_all();
}

TENSAN_EXPLORE(Fork, BesideALoopOfAnOutsideThread) {
  InspectedEngine engine(any_threaded_engine());
  const ScheduledThread looper([&] {
    const EngineScope scope(engine);
    parallel_for(0, 4, 1, [](int64_t, int64_t) { step(); });
  });
  interrupt_later();
  EXPECT_TRUE(succeeds_in_child([&] { return works(engine); }));
}

TENSAN_EXPLORE(Fork, WhileOtherThreadsCreateAndDestroyEngines) {
  const auto live_briefly = [] {
    InspectedEngine engine(any_engine());
    Counter counter(engine);
    return counter.carries_on();
  };
  const ScheduledThread first([&] { EXPECT_TRUE(live_briefly()); });
  const ScheduledThread second([&] { EXPECT_TRUE(live_briefly()); });
  interrupt_later();
  EXPECT_TRUE(succeeds_in_child(live_briefly));
}

TENSAN_EXPLORE(Fork, WhileATaskWaitsForAnotherEngine) {
  InspectedEngine first(any_engine());
  InspectedEngine second(any_engine());
  Engine& outer = choose(2) == 0 ? first : second;
  Engine& inner = &outer == &first ? second : first;
  const ScheduledThread forker([&] {
    interrupt_later();
    EXPECT_TRUE(succeeds_in_child([&] { return works(outer) && works(inner); }));
  });
  outer.push({}, [&inner] { EXPECT_TRUE(works(inner)); });
  outer.wait_all();
}

TENSAN_EXPLORE(Fork, BesideAWaitLeavesTheErrorForTheChildsOwnWait) {
  InspectedEngine engine(any_engine());
  const Var var = engine.new_var();
  Completion gate = hold(engine, {.writes = {var}});
  engine.push({.writes = {var}}, [] { throw Error("failed"); });
  const ScheduledThread waiter([&] { EXPECT_ERROR(engine.wait(var), "failed"); });
  interrupt_later();
  EXPECT_TRUE(succeeds_in_child([&] {
    gate.done();
    return message_of([&] { engine.wait(var); }) == "failed";
  }));
  gate.done();
}

TENSAN_EXPLORE(Fork, InAChildStartsNothingUntilTheEngineIsUsed, /*cost=*/2) {
  InspectedEngine engine(any_engine());
  std::atomic<int> count = 0;
  for (int i = 0; i < 4; ++i) engine.push({}, [&] { ++count; });
  check_in_child([&] {
    const int in_parent = count;
    check_in_child([] {});
    engine.core().shut_down(internal::Core::Shutdown::kExit);
    EXPECT_EQ(other_threads(), 0);
    EXPECT_EQ(count, in_parent);

    choose(2) == 0 ? engine.push({}, [] {}) : engine.wait(engine.new_var());
    engine.core().shut_down(internal::Core::Shutdown::kExit);
    EXPECT_EQ(count, 4);
  });
  engine.wait_all();
}

// The child installs the handlers again, unless it knows that their installation had ended.
TENSAN_EXPLORE(Fork, WhileTheFirstEngineIsBeingMadeLeavesTheChildAbleToFork) {
  const ScheduledThread maker([] { const Engine engine(quick_options("engine=naive")); });
  for (uint64_t i = choose(8); i > 0; --i) step();
  check_in_child([] {
    Engine engine(quick_options("engine=naive"));
    check_in_child([] {});
    EXPECT_TRUE(works(engine));
  });
}

TENSAN_EXPLORE(Fork, AfterAWorkerCouldNotStartLeavesBothSidesWorking, /*cost=*/6) {
  InspectedEngine engine(quick_options("workers=3"));
  std::optional<FailingCalls> failing;
  failing.emplace("pthread_create", internal::sys::Fault{.error = EAGAIN});
  for (int i = 0; i < 2; ++i) engine.push({}, wait_until_idle);
  engine.wait_all();
  EXPECT_TRUE(failing->has_struck());
  if (choose(2) == 0) failing.reset();
  EXPECT_TRUE(succeeds_in_child([&] { return works(engine); }));
  EXPECT_TRUE(works(engine));
}

TENSAN_EXPLORE(Fork, ForgetsAnEngineThatCouldNotStart, /*cost=*/3) {
  {
    const ScheduledThread forker([] {
      interrupt_later();
      check_in_child([] {});
    });
    const FailingCalls failing("pthread_create", {.error = EAGAIN}, /*spared=*/1, /*times=*/1);
    const std::string message =
        message_of([] { const Engine engine(with_watchdog(quick_options("workers=1"))); });
    EXPECT_TRUE(!message.starts_with("cannot") || contains(message, "worker_stack_kb=512: "));
  }
  check_in_child([] {});
  EXPECT_EQ(other_threads(), 0);
}

TENSAN_EXPLORE(Fork, LeavesAnErrorThatNoWaitThrewForTheParentToReport, /*cost=*/12) {
  catch_findings();
  std::optional<InspectedEngine> engine(quick_options(choose(2) == 0 ? "engine=naive" : ""));
  const auto token = std::make_shared<int>();
  const auto fail = [&](const char* name) {
    const Var var = engine->new_var();
    engine->push({.name = name, .reads = {var}}, [&] { throw std::shared_ptr(token); });
    engine->wait(var);
  };
  const auto expect_lost = [&](const char* name) {
    engine.reset();
    EXPECT_EQ(take_findings(), Texts{fmt::format("lost-error: task '{}' failed, and no wait threw "
                                                 "its error: an exception of unknown type",
                                                 name)});
    EXPECT_EQ(token.use_count(), 1);
  };
  fail("early");
  check_in_child([&] {
    fail("in child");
    expect_lost("in child");
  });
  expect_lost("early");
}

TENSAN_EXPLORE(Fork, LeavesAHandleToTheChildUntilAWaitHasNothingElseToRun, /*cost=*/3) {
  std::optional<InspectedEngine> engine(any_engine());
  const Var var = engine->new_var();
  Completion handle = hold(*engine, {.writes = {var}});
  check_in_child([&] {
    const auto use_handle = [&] {
      wait_until_idle();
      handle.done();
    };
    choose(3) == 0 ? use_handle() : engine->push({}, use_handle);
    if (choose(2) == 0) step();
    EXPECT_NO_THROW(engine->wait(var));
    engine.reset();
  });
  handle.done();
}

TENSAN_EXPLORE(Fork, IgnoresAHandleWhoseTaskTheChildHasFailed, /*cost=*/4) {
  catch_findings();
  int value = 0;
  std::optional<InspectedEngine> engine(choose(3) == 0 ? quick_options("engine=audit")
                                                       : any_engine());
  const Var var = engine->new_var({.memory = std::as_writable_bytes(std::span(&value, 1))});
  const Var input = engine->new_var();
  Completion handle = hold(*engine, {.name = "load", .reads = {input}, .writes = {var}});
  Latch input_is_free;
  check_in_child([&] {
    engine->push({.writes = {input}}, [&] { input_is_free.open(); });
    EXPECT_ERROR(engine->wait(var), "task 'load' was unfinished on another thread at the fork");
    if (engine->options().engine != EngineKind::kShuffle) input_is_free.wait();
    EXPECT_TRUE(works(*engine));
    handle.fail(std::make_exception_ptr(std::runtime_error("too late")));
    EXPECT_NO_THROW(engine->wait_all());
    expect_audited(*engine, var, value);
    engine.reset();
  });
  handle.done();
}

TENSAN_EXPLORE(Fork, StartsNoThreadInAChildThatTsanHasLost, /*cost=*/4) {
  pretend_that_tsan_loses_children();
  const Options options = with_watchdog(choose(3) == 0 ? any_serial_engine() : any_engine());
  std::optional<Engine> engine;
  if (choose(2) == 0) engine.emplace(options);
  const Outcome outcome = run_in_child([&] {
    const FailingCalls starts("pthread_create", {.error = EAGAIN});
    if (!engine) engine.emplace(options);
    engine->push({}, [] { EXPECT_EQ(internal::openmp_threads(), 1); });
    engine->wait_all();
    check_in_child([] {});
    EXPECT_TRUE(works(*engine));
    EXPECT_FALSE(starts.has_struck());
  });
  EXPECT_TRUE(outcome.exited_with(0));
  EXPECT_EQ(outcome.output,
            "tensan: note: TSan does not check this process, because other threads were alive when "
            "it was forked; its tasks run on the calling thread\n");
}

TENSAN_EXPLORE(AbruptFork, BesideAnyProgram) {
  std::optional<InspectedEngine> engine(with_watchdog(any_engine()));
  const ScheduledThread forker([&] {
    interrupt_later();
    check_in_abrupt_child([&] { expect_whole(engine); });
  });
  run_any_program(*engine);
}

TENSAN_EXPLORE(AbruptFork, WhileOtherThreadsPauseTheEngine, /*cost=*/2) {
  std::optional<InspectedEngine> engine(with_watchdog(any_engine()));
  const ScheduledThread first([&] { pause_and_resume(*engine); });
  const ScheduledThread second([&] { pause_and_resume(*engine); });
  interrupt_later();
  check_in_abrupt_child([&] { expect_whole(engine); });
}

TENSAN_EXPLORE(AbruptFork, WhileWorkersStandBy, /*cost=*/4) {
  std::optional<InspectedEngine> engine(with_watchdog(quick_options("workers=3")));
  // Two chains keep two of the workers busy, and let the third sleep. All but the last tasks are
  // tiny.
  const std::array chains = {engine->new_var(), engine->new_var()};
  std::atomic<int> finished = 0;
  for (size_t i = 0; i < 100; ++i) {
    engine->push({.writes = {chains[i % 2]}}, [&, i] {
      pass_time(i < 90 ? 100ns : 1ms);
      ++finished;
    });
  }
  wait_until([&] { return finished > 80; });
  check_in_abrupt_child([&] { expect_whole(engine); });
  engine->wait_all();
}

TENSAN_EXPLORE(AbruptFork, WhileThreadsAreInEveryKindOfWait, /*cost=*/4) {
  std::optional<InspectedEngine> engine(with_watchdog(quick_options("workers=3")));
  const Var looped = engine->new_var();
  const Var loaded = engine->new_var();
  Completion handle = hold(*engine, {.writes = {loaded}});
  Latch forked;
  Meeting both_chunks(2);
  engine->push({}, [&] { engine->wait(loaded); });
  const ScheduledThread assistant([&] {
    engine->push({.writes = {looped}}, [&] {
      parallel_for(0, 2, 1, [&](int64_t first, int64_t) {
        both_chunks.attend();
        if (first == 1) forked.wait();
      });
    });
    engine->wait(looped);
  });
  const ScheduledThread waiter([&] { engine->wait_all(); });
  wait_until_idle();
  check_in_abrupt_child([&] { expect_whole(engine); });
  forked.open();
  handle.done();
  engine->wait_all();
}

// Its captures may be in any state, so their destructors must not run.
TENSAN_EXPLORE(AbruptFork, FailsARunningTaskAndNeverDestroysIt, /*cost=*/6) {
  catch_findings();
  int value = 0;
  std::optional<InspectedEngine> engine(choose(3) == 0 ? quick_options("engine=audit")
                                                       : any_engine());
  const Var var = engine->new_var({.memory = std::as_writable_bytes(std::span(&value, 1))});
  const auto token = std::make_shared<int>();
  Latch forked;
  const ScheduledThread pusher([&] {
    const TaskSpec spec = {.name = "slow", .writes = {var}};
    const auto body = [&] { forked.wait(); };
    if (choose(2) == 0) {
      engine->push(spec, [token, body] { body(); });
    } else {
      engine->push_async(spec, [token, body](Completion own) { body(), own.done(); });
    }
    engine->wait(var);
  });
  wait_until_idle();
  check_in_abrupt_child([&] {
    const long copies = token.use_count();
    EXPECT_ERROR(engine->wait(var), "task 'slow' was unfinished on another thread at the fork");
    expect_audited(*engine, var, value);
    engine.reset();
    EXPECT_EQ(token.use_count(), copies);
  });
  forked.open();
}

TENSAN_EXPLORE(Fork, WhileOtherThreadsUseThePoolAndTheUnwinder) {
  const auto use_them = [] {
    const internal::PoolBlock block(100);
    return !StackTrace::capture().empty();
  };
  const ScheduledThread other([&] { EXPECT_TRUE(use_them() && use_them()); });
  interrupt_later();
  EXPECT_TRUE(succeeds_in_child(use_them));
}

}  // namespace
}  // namespace tensan::test
