// The engine under many schedules. A lost wake-up shows as a deadlock.

#include <optional>
#include <thread>

#include "tensan/tensor/probe.h"
#include "tensan/tensor/tensor.h"
#include "tests/schedule/scenarios.h"
#include "tests/schedule/stand_ins.h"
#include "tests/support/errors.h"
#include "tests/support/failing_calls.h"

namespace tensan::test {
namespace {

using internal::Core;

TENSAN_EXPLORE(Programs, GiveTheSequentialResult) {
  InspectedEngine engine(any_engine());
  run_any_program(engine);
}

TENSAN_EXPLORE(Programs, OfSeveralThreadsShareAnEngine) {
  InspectedEngine engine(any_engine());
  const auto count = [&] {
    Counter counter(engine);
    counter.push(1);
    if (choose(2) == 0) engine.wait_all();
    EXPECT_TRUE(counter.carries_on());
  };
  const ScheduledThread first(count);
  const ScheduledThread second(count);
  count();
}

TENSAN_EXPLORE(Programs, SurviveAStopAtAnyStep) {
  InspectedEngine engine(any_engine());
  const auto stop = [&] {
    interrupt_later();
    engine.core().pause();
    step();
    engine.core().resume();
  };
  const ScheduledThread first(stop);
  const ScheduledThread second(stop);
  run_any_program(engine);
}

TENSAN_EXPLORE(Programs, CarryOnWhenExitShutsTheEngineDown) {
  InspectedEngine engine(any_engine());
  const ScheduledThread exiting([&] {
    interrupt_later();
    engine.core().shut_down(Core::Shutdown::kExit);
  });
  Counter counter(engine);
  EXPECT_TRUE(counter.carries_on() && counter.carries_on());
}

TENSAN_EXPLORE(Programs, CarryOnWhenNoMoreThreadsCanStart) {
  InspectedEngine engine(any_engine());
  const FailingCalls failing("pthread_create", {.error = EAGAIN}, static_cast<int64_t>(choose(2)));
  run_any_program(engine);
}

TENSAN_EXPLORE(Destruction, AtAnyStepFinishesAllWork) {
  std::atomic<int> finished = 0;
  std::optional<InspectedEngine> engine(any_engine());
  const Var var = engine->new_var();
  Completion handle = hold(*engine, {.writes = {var}});
  const ScheduledThread completer([&] { handle.done(); });
  for (int i = 0; i < 3; ++i) {
    engine->push({.reads = {var}}, [&, &own = *engine] { own.push({}, [&] { ++finished; }); });
  }
  engine->delete_var(var, [&] { ++finished; });
  interrupt_later();
  engine.reset();
  EXPECT_EQ(finished, 4);
}

TENSAN_EXPLORE(Tasks, StartWithoutAWait) {
  InspectedEngine engine(any_threaded_engine());
  std::atomic<int> count = 0;
  for (int pushed = 1; pushed <= 4; ++pushed) {
    engine.push({}, [&] { ++count; });
    wait_until([&] { return count == pushed; });
    interrupt_later();  // The worker may be anywhere on its way to sleep.
  }
}

TENSAN_EXPLORE(Tasks, ThatACompletionOrAWaitFreesStartWithoutAnotherWait) {
  InspectedEngine engine(choose(3) == 0 ? quick_options("engine=naive") : any_threaded_engine());
  const Var var = engine.new_var();
  std::atomic<int> count = 0;
  Completion handle = hold(engine, {.writes = {var}});
  const ScheduledThread waiter([&] { engine.wait(var); });
  engine.push({.writes = {var}}, [&] { ++count; });
  engine.delete_var(engine.new_var(), [&] { ++count; });
  interrupt_later();
  handle.done();
  wait_until([&] { return count == 2; });
}

TENSAN_EXPLORE(Tasks, ThatAreReadyTogetherRunTogether) {
  InspectedEngine engine(quick_options("workers=3"));
  const Var var = engine.new_var();
  // Tiny tasks make all workers but one stand by.
  for (uint64_t i = choose(2) * 80; i > 0; --i) engine.push({.reads = {var}}, [] {});
  choose(2) == 0 ? engine.push({.writes = {var}}, step) : interrupt_later();
  std::atomic<int> arrived = 0;
  for (int i = 0; i < 3; ++i) {
    engine.push({.reads = {var}}, [&] {
      ++arrived;
      wait_until([&] { return arrived == 3; });
    });
  }
  wait_until([&] { return arrived == 3; });
  engine.wait_all();
}

TENSAN_EXPLORE(Tasks, EndOnlyOnceBothTheBodyAndTheCompletionHave) {
  InspectedEngine engine(any_engine());
  const Var var = engine.new_var();
  std::atomic<int> parts = 0;
  std::optional<ScheduledThread> completer;
  Completion handle;
  engine.push_async({.writes = {var}}, [&](Completion own) {
    handle = std::move(own);
    completer.emplace([&] {
      ++parts;
      handle.done();
    });
    step();
    ++parts;
  });
  engine.push({.reads = {var}}, [&] { EXPECT_EQ(parts, 2); });
  engine.wait(var);
}

TENSAN_EXPLORE(WaitAll, CoversWhatEarlierTasksPushAndNothingLater) {
  InspectedEngine engine(any_engine());
  const Var var = engine.new_var();
  Completion earlier = hold(engine, {.writes = {var}});
  std::atomic<int> finished = 0;
  engine.push({.reads = {var}}, [&] { engine.push({}, [&] { ++finished; }); });
  std::atomic<bool> has_returned = false;
  const ScheduledThread waiter([&] {
    engine.wait_all();
    EXPECT_EQ(finished, 1);
    has_returned = true;
  });
  wait_until_idle();
  Completion later = hold(engine, {});
  earlier.done();
  wait_until([&] { return has_returned.load(); });
  later.done();
}

TENSAN_EXPLORE(Failures, ReachExactlyOneOfTwoWaitAlls) {
  InspectedEngine engine(any_engine());
  std::atomic<int> caught = 0;
  const Var var = engine.new_var();
  Completion handle = hold(engine, {.writes = {var}});
  engine.push({.writes = {var}}, [] { FAIL() << "it must be skipped"; });
  const auto wait = [&] {
    caught += message_of([&] { engine.wait_all(); }).starts_with("task") ? 1 : 0;
  };
  {
    const ScheduledThread first(wait);
    const ScheduledThread second(wait);
    handle = Completion();
  }
  EXPECT_EQ(caught, 1);
}

TENSAN_EXPLORE(NestedWaits, MayAwaitAHandleThatAnotherThreadsTaskUses) {
  InspectedEngine engine(any_engine());
  const Var loaded = engine.new_var();
  Completion handle = hold(engine, {.writes = {loaded}});
  const ScheduledThread pusher([&] {
    interrupt_later();
    engine.push({}, [&] { handle.done(); });
  });
  for (int i = 0; i < engine.workers(); ++i) engine.push({}, [&] { engine.wait(loaded); });
  engine.wait_all();
}

// No thread but the waiting ones may be able to run that task.
TENSAN_EXPLORE(Waits, EndOnceAnotherThreadPushesTheTaskThatUsesTheHandle, /*cost=*/2) {
  InspectedEngine engine(any_engine());
  const EngineScope scope(engine);
  const Var loaded = engine.new_var();
  Completion handle = hold(engine, {.writes = {loaded}});
  {
    const ScheduledThread pusher([&] {
      interrupt_later();
      engine.push({}, [&] { handle.done(); });
    });
    const int chunks = choose(2) == 0 ? 1 : engine.workers() + 1;
    const auto wait = [&](int64_t, int64_t) { engine.wait(loaded); };
    chunks == 1 ? wait(0, 1) : parallel_for(0, chunks, 1, wait);
  }
  engine.wait_all();
}

TENSAN_EXPLORE(NestedWaits, RunTheTaskThatUsesTheHandleIfNoSpareWorkerCanStart, /*cost=*/3) {
  InspectedEngine engine(quick_options(choose(2) == 0 ? "engine=naive" : "workers=1"));
  const Var loaded = engine.new_var();
  Completion handle = hold(engine, {.writes = {loaded}});
  const FailingCalls failing("pthread_create", {.error = EAGAIN});
  Latch started;
  const ScheduledThread pusher([&] {
    started.wait();
    engine.push({}, step);
    interrupt_later();
    engine.push({}, [&] { handle.done(); });
  });
  engine.push({}, [&] {
    started.open();
    engine.wait(loaded);
  });
  engine.wait_all();
}

TENSAN_EXPLORE(NestedWaits, MayAwaitAnAsynchronousTaskThatIsStarting, /*cost=*/4) {
  InspectedEngine engine(quick_options("workers=2"));
  const Var loaded = engine.new_var();
  int value = 0;
  engine.push_async({.writes = {loaded}}, [&](Completion own) {
    wait_until_idle();
    value = 1;
    own.done();
  });
  engine.push({}, [&] {
    engine.wait(loaded);
    EXPECT_EQ(value, 1);
  });
  engine.wait_all();
}

// Each task waits for the next one, and the last for something that needs the first.
TENSAN_EXPLORE(NestedWaits, InACycleAreRefusedWithTheChainOfTasks, /*cost=*/8) {
  constexpr std::array kReasons = {
      "cannot be ready until the task itself has finished",
      "needs task 'b', whose own wait needs this task to finish",
      "needs task 'c', whose own wait needs task 'b', whose own wait needs this task to finish"};
  const size_t links = choose(kReasons.size());
  const std::string expected =
      fmt::format("task 'a' waits for variable 'result', which {}", kReasons[links]);
  catch_findings();
  InspectedEngine engine(quick_options("workers=4"));
  const Var result = engine.new_var({.name = "result"});
  const Var aside = engine.new_var();
  Latch all_pushed;
  Latch refused;
  engine.push({.name = "not in the cycle", .writes = {aside}}, [&] { refused.wait(); });
  Var last = engine.new_var();
  engine.push({.name = "a", .writes = {last}}, [&] {
    all_pushed.wait();
    EXPECT_EQ(message_of([&] { engine.wait(result); }), expected);
    refused.open();
  });
  for (size_t link = 0; link < links; ++link) {
    const Var awaited = std::exchange(last, engine.new_var());
    engine.push({.name = link == 0 ? "b" : "c", .writes = {last}},
                [&engine, awaited] { engine.wait(awaited); });
  }
  engine.push({.reads = {aside, last}, .writes = {result}}, [] {});
  wait_until_idle();
  all_pushed.open();
  engine.wait_all();
  EXPECT_EQ(take_findings(), Texts{"wait-in-task: " + expected});
}

TENSAN_EXPLORE(NestedWaits, OnASerialSchedulerResumeOnlyAfterTheTaskThatFreedThem) {
  InspectedEngine engine(any_serial_engine());
  const Var loaded = engine.new_var();
  Completion handle = hold(engine, {.writes = {loaded}});
  std::atomic<bool> finished = false;
  engine.push({}, [&] {
    engine.push({}, [&] {
      handle.done();
      wait_until_idle();
      finished = true;
    });
    engine.wait(loaded);
    EXPECT_TRUE(finished);
  });
  engine.wait_all();
}

// Such a wait needs memory, and so does the spare worker that it may start.
TENSAN_EXPLORE(NestedWaits, ThatRunOutOfMemoryLeaveTheErrorForALaterWait) {
  InspectedEngine engine(choose(2) == 0 ? quick_options("engine=naive") : any_threaded_engine());
  const Var var = engine.new_var();
  Completion handle = hold(engine, {.writes = {var}});
  const ScheduledThread completer([&] {
    wait_until_idle();
    handle.fail(std::make_exception_ptr(std::runtime_error("failed")));
  });
  bool has_caught = false;
  engine.push({}, [&] {
    internal::Probe probe;
    probe.first_refused = probe.last_refused = static_cast<int64_t>(1 + choose(16));
    try {
      const internal::ProbeScope scope(&probe);
      engine.wait(var);
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): checked below.
    } catch (const std::runtime_error&) {
      has_caught = true;
    }
  });
  wait_until_idle();
  const std::string later = message_of<std::runtime_error>([&] { engine.wait_all(); });
  EXPECT_NE(has_caught, later == "failed");
}

TENSAN_EXPLORE(Loops, ShareTheThreadBudgetWithTasks) {
  InspectedEngine engine(any_threaded_engine());
  std::atomic<int> computing = 0;
  const Var var = engine.new_var();
  for (int i = 0; i < 3; ++i) {
    engine.push({.reads = {var}}, [&] {
      parallel_for(0, 3, 1, [&](int64_t, int64_t) {
        EXPECT_LE(++computing, engine.workers());
        choose(2) == 0 ? step() : wait_until_idle();
        --computing;
      });
    });
  }
  engine.wait(var);
}

TENSAN_EXPLORE(Loops, GetEveryThreadOfTheBudget) {
  InspectedEngine engine(quick_options("workers=3"));
  const EngineScope scope(engine);
  const Var var = engine.new_var();
  for (int round = 0; round < 2; ++round) {
    std::atomic<int> arrived = 0;
    const auto loop = [&] {
      parallel_for(0, 3, 1, [&](int64_t, int64_t) {
        ++arrived;
        wait_until([&] { return arrived == 3; });
      });
    };
    choose(2) == 0 ? loop() : engine.push({.writes = {var}}, loop);
    engine.wait(var);
  }
}

TENSAN_EXPLORE(Loops, OfOutsideThreadsMayWaitWhileTheyUseUpTheBudget) {
  InspectedEngine engine(any_threaded_engine());
  const auto loop = [&] {
    const EngineScope scope(engine);
    parallel_for(0, 2, 1, [&](int64_t, int64_t) { EXPECT_TRUE(Counter(engine).carries_on()); });
  };
  const ScheduledThread other(loop);
  loop();
}

TENSAN_EXPLORE(Loops, InsideALoopStayOnTheirCaller, /*cost=*/12) {
  InspectedEngine engine(quick_options("workers=3"));
  const EngineScope scope(engine);
  parallel_for(0, 1, 1, [](int64_t, int64_t) {
    parallel_for(0, 2, 1, [caller = std::this_thread::get_id()](int64_t, int64_t) {
      wait_until_idle();
      EXPECT_EQ(std::this_thread::get_id(), caller);
    });
  });
}

TENSAN_EXPLORE(Loops, ThrowTheLowestChunksError) {
  InspectedEngine engine(any_threaded_engine());
  const EngineScope scope(engine);
  const auto fail_after_first = [](int64_t first, int64_t) {
    step();
    if (first > 0) throw std::runtime_error(std::to_string(first));
  };
  EXPECT_EQ(message_of<std::runtime_error>([&] { parallel_for(0, 4, 1, fail_after_first); }), "1");
}

TENSAN_EXPLORE(Tensors, ThatTwoThreadsFirstTouchTogetherGetOneBlock) {
  InspectedEngine engine(any_threaded_engine());
  const EngineScope scope(engine);
  const Tensor tensor = Tensor::empty(DType::kFloat32, {100});
  std::array<float*, 2> seen = {};
  {
    const auto touch = [&](size_t index) { (seen[index] = tensor.data<float>())[index] = 1; };
    const ScheduledThread other([&] { touch(0); });
    touch(1);
  }
  EXPECT_EQ(seen[0], seen[1]);
}

}  // namespace
}  // namespace tensan::test
