// The MemoryGuard without an engine. A finding ends the process, so a test passes only if it causes
// none outside expect_finding().

#include "tensan/engine/audit/memory_guard.h"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <optional>

#include "tensan/base/system/clock.h"
#include "tensan/engine/tasks/thread_context.h"
#include "tests/races/asleep.h"
#include "tests/races/records.h"
#include "tests/support/alone.h"
#include "tests/support/child.h"
#include "tests/support/in_turn.h"
#include "tests/support/pages.h"

namespace tensan::internal {
namespace {

// Less than the time for which a thread outside the engine waits for a running task.
constexpr double kShortWaitSeconds = 0.1;

[[gnu::noinline]] TENSAN_UNINSTRUMENTED void read_byte(const volatile std::byte* byte) {
  [[maybe_unused]] const std::byte value = *byte;
}
[[gnu::noinline]] TENSAN_UNINSTRUMENTED void write_byte(volatile std::byte* byte) {
  *byte = std::byte{1};
}

void on_another_thread(const std::function<void()>& body) { std::thread(body).join(); }

class Guard : public testing::Test {
 protected:
  VarState* add(const char* name, std::span<std::byte> bytes, bool owns_pages,
                const Task* creator = nullptr) {
    VarState* var = records.var(name, bytes, owns_pages);
    guard.add(var->audit, creator);
    return var;
  }

  Task& admit(Task& task) {
    guard.admit(task);
    guard.end_host_call();
    return task;
  }
  Task& push(const Records::Vars& reads, const Records::Vars& writes) {
    return admit(records.task("t", reads, writes));
  }
  Task& push_from_another_thread(const Records::Vars& reads, const Records::Vars& writes) {
    Task* task = nullptr;
    on_another_thread([&] { task = &push(reads, writes); });
    return *task;
  }

  // Runs `body` as the task, on this thread.
  void run(Task& task, const std::function<void()>& body = [] {}, Caller* caller = nullptr) {
    const TaskFrame frame = {nullptr, nullptr, &task, this_thread.frame};
    this_thread.frame = &frame;
    guard.enter(task, caller);
    body();
    guard.leave(task);
    this_thread.frame = frame.outer;
  }
  // Runs `body` on this thread while the task is running, as if on another.
  void during(Task& task, const std::function<void()>& body) {
    guard.enter(task, nullptr);
    body();
    guard.leave(task);
  }
  Task& hold(Task& task) {
    run(task, [&] { guard.hold_for_completion(task, 1); });
    return task;
  }
  void complete(Task& task) {
    guard.hold_for_completion(task, -1);
    guard.end_host_call();
  }

  void wait(VarState* var, const Task* task = nullptr) {
    guard.waited_for(var->audit, admit(records.marker(var)), task);
  }
  void wait_all(uint64_t last_root = UINT64_MAX) {
    guard.waited_for_all(last_root);
    guard.end_host_call();
  }
  std::byte* pointer_to(VarState* var, const Task* task = nullptr) {
    guard.note_access(var->audit, task);
    return var->audit->memory.data();
  }
  void fail_a_system_call() {
    errno = EFAULT;
    guard.begin_host_call();
    guard.end_host_call();
  }

  void reset_in_child() {
    const MutexLock lock(guard_mutex);
    guard.reset_in_child();
  }

  // What the pages of a, b and c allow.
  std::string access() const {
    return {test::page_access(memory.at(0).data()), test::page_access(memory.at(1).data()),
            test::page_access(memory.at(2).data())};
  }

  static void expect_finding(const std::function<void()>& body, const std::string& message) {
    // Stacks take most of a report's time. The new process may read its options before `body`.
    constexpr const char* kOptions = "stack_trace_depth=0";
    setenv("TENSAN_OPTIONS", kOptions, 1);
    const test::Outcome outcome = test::run_alone(kOptions, body);
    unsetenv("TENSAN_OPTIONS");
    EXPECT_TRUE(outcome.exited_with(66));
    EXPECT_TRUE(outcome.says("\n" + message + "\n"));
  }

  const TestPages memory{4};
  std::array<std::byte, 8> buffer = {};
  Records records;
  MemoryGuard guard;
  VarState* const a = add("a", memory.at(0), true);
  VarState* const b = add("b", memory.at(1), true);
  VarState* const c = add("c", memory.at(2), true);
  VarState* const imported = add("imported", buffer, false);
};

// Which pages are open.

TEST_F(Guard, APushClosesWhatItConflictsWithAndAWaitOpensIt) {
  push({a}, {b});
  EXPECT_EQ(access(), "r-w");
  EXPECT_EQ(b->audit.use_count(), 1) << "each later call would look at the variable again";
  const Task& second = push({}, {c});
  wait(b);
  EXPECT_EQ(access(), "rw-");
  wait_all(second.root - 1);
  EXPECT_EQ(access(), "ww-");
  wait_all(second.root);
  EXPECT_EQ(access(), "www");
}

TEST_F(Guard, OnlyTheInnermostTaskHasItsPagesOpen) {
  Task& outer = push({a}, {b});
  run(outer, [&] {
    EXPECT_EQ(access(), "rw-");
    run(push({b}, {c}), [&] { EXPECT_EQ(access(), "-rw"); });
    EXPECT_EQ(access(), "rw-");
  });
  EXPECT_EQ(access(), "r--");
}

TEST_F(Guard, TheHostChangesNoPagesWhileATaskRuns) {
  during(push({}, {a}), [&] {
    push({}, {a});
    wait(b);
    pointer_to(c);
    wait_all(0);
    EXPECT_EQ(access(), "w--");
  });
  pointer_to(c);
  EXPECT_EQ(access(), "--w");
}

TEST_F(Guard, ATaskKeepsWhatItHasWaitedForOrMade) {
  Task& task = push({a}, {});
  run(task, [&] {
    wait(a, &task);
    wait(b, &task);
    EXPECT_EQ(access(), "ww-");
    add("own", memory.at(3), true, &task);
    run(push({}, {}));
    EXPECT_EQ(access(), "ww-");
    EXPECT_EQ(test::page_access(memory.at(3).data()), 'w');
  });
}

TEST_F(Guard, ADeletionClosesNothingUnlessItIsInsideATask) {
  run(push({}, {}));
  wait(a);
  Task& deletion = admit(records.deletion(imported));
  run(deletion, [&] {
    EXPECT_EQ(access(), "w--");
    pointer_to(b, &deletion);
    EXPECT_EQ(access(), "ww-");
  });
  run(push({}, {a}), [&] { run(deletion, [&] { EXPECT_EQ(access(), "---"); }); });
}

TEST_F(Guard, ARemovedVariableIsOpenAndForgotten) {
  Task& task = push({a}, {b});
  run(task, [&] {
    pointer_to(imported, &task);
    guard.remove(*imported->audit);
    guard.remove(*a->audit);
    EXPECT_EQ(a->audit.use_count(), 1);
    EXPECT_TRUE(a->audit->memory.empty());
    run(push({}, {}));
    EXPECT_EQ(access(), "ww-");
  });
}

TEST_F(Guard, AnAsynchronousTasksPagesStayOpenUntilItsCompletion) {
  Task& task = hold(push_from_another_thread({a}, {b}));
  run(push({}, {}), [&] { EXPECT_EQ(access(), "rw-"); });
  push({}, {a, b});
  EXPECT_EQ(access(), "rw-");
  complete(task);
  EXPECT_EQ(access(), "---");
}

TEST_F(Guard, ACompletionCountsAsAWaitOnlyForThePusher) {
  Task& own = hold(push({}, {a}));
  Task& foreign = hold(push_from_another_thread({}, {b}));
  Task& handed_on = hold(push({}, {c}));
  complete(own);
  complete(foreign);
  on_another_thread([&] { complete(handed_on); });
  EXPECT_EQ(access(), "w--");
}

// Faults.

TEST_F(Guard, AHarmlessFaultOpensAllThatTheHostMayDo) {
  run(push({b}, {}));
  run(push({}, {}));
  std::optional<MemoryGuard> older(std::in_place);
  const MemoryGuard newer;
  older.reset();
  read_byte(memory.at(0).data());
  read_byte(memory.at(1).data());
  EXPECT_EQ(access(), "wr-");
  run(push({}, {}));
}

TEST_F(Guard, AnyThreadMayDoTheWorkOfAnAsynchronousTask) {
  guard.hold_for_completion(push({}, {a}), 1);
  write_byte(memory.at(0).data());
  EXPECT_EQ(access(), "www");
}

TEST_F(Guard, AThreadThatUsesTheEngineCanFault) {
  const std::vector<std::function<void()>> uses = {[&] { add("own", {}, false); }, [&] { wait(a); },
                                                   [&] { wait_all(); }};
  for (const std::function<void()>& use : uses) {
    on_another_thread([&] {
      sigset_t mask;
      sigfillset(&mask);
      pthread_sigmask(SIG_BLOCK, &mask, nullptr);
      use();
      pthread_sigmask(SIG_BLOCK, nullptr, &mask);
      EXPECT_FALSE(sigismember(&mask, SIGSEGV));
    });
  }
}

TEST_F(Guard, ATaskOfAnotherEngineWorksForTheTaskThatRunsIt) {
  const auto nested = [&] {
    const TaskFrame frame = {nullptr, nullptr, &records.task("foreign"), this_thread.frame};
    this_thread.frame = &frame;
    write_byte(&memory.at(1)[9]);
  };
  expect_finding([&] { run(push({b}, {}), nested); },
                 "task 't' writes 'b' at byte 9, which it declared read-only");
}

TEST_F(Guard, AThreadThatATaskStartedWorksForItUntilItWaits) {
  const auto read_on_started_thread = [&](const std::function<void()>& first) {
    during(push({}, {}), [&] {
      on_another_thread([&] {
        name_this_thread(kExecutorName);
        first();
        read_byte(memory.at(0).data());
      });
    });
  };
  expect_finding([&] { read_on_started_thread([] {}); },
                 "task 't' reads 'a' at byte 0, which it did not declare");
  const Stopwatch stopwatch;
  read_on_started_thread([&] { wait(b); });
  EXPECT_GT(stopwatch.seconds(), kShortWaitSeconds) << "it did not wait for the task to end";
}

// Pointers that a task takes.

TEST_F(Guard, APointerToMemoryThatIsNotProtectedIsAnAccess) {
  const auto take_pointer = [&](Task& task, VarState* var, const std::function<void()>& then) {
    run(task, [&] { pointer_to(var, &task), then(); });
  };
  take_pointer(push({}, {}), a, [] {});
  take_pointer(push({imported}, {}), imported, [] {});
  take_pointer(push({}, {imported}), imported, [&] { buffer[0] = std::byte{1}; });
  hold(push({b}, {c}));
  take_pointer(push({b}, {}), b, [] {});
  take_pointer(push({c}, {}), c, [&] { write_byte(memory.at(2).data()); });

  expect_finding([&] { take_pointer(push({}, {}), b, [] {}); },
                 "task 't' reads 'b', which it did not declare");
  expect_finding([&] { take_pointer(push({}, {}), imported, [&] { guard.remove(*a->audit); }); },
                 "task 't' reads 'imported', which it did not declare");
  expect_finding([&] { take_pointer(push({}, {}), imported, [&] { buffer[7] = std::byte{1}; }); },
                 "task 't' writes 'imported', which it did not declare");
}

TEST_F(Guard, AWatchedVariableMayBeClosedBeforeTheTaskEnds) {
  Task& holder = hold(push({}, {a}));
  Task& task = push({}, {});
  const auto outlast_the_holder = [&] {
    pointer_to(a, &task);
    complete(holder);
    run(push({}, {}));
  };
  expect_finding([&] { run(task, outlast_the_holder); },
                 "task 't' reads 'a', which it did not declare");
}

TEST_F(Guard, ATaskWatchesAVariableOnceHoweverManyPointersItTakes) {
  Task& task = push({imported}, {});
  run(task, [&] {
    pointer_to(imported, &task);
    const long users = imported->audit.use_count();
    pointer_to(imported, &task);
    EXPECT_EQ(imported->audit.use_count(), users);
  });
}

// Pointers that the host takes.

TEST_F(Guard, OnlyAFreshEfaultBlamesAPointer) {
  push({a}, {});
  pointer_to(a);
  errno = EFAULT;
  pointer_to(a);
  guard.begin_host_call();
  guard.end_host_call();
  expect_finding(
      [&] { fail_a_system_call(); },
      "the host makes a system call on 'a' without waiting for task 't', which reads it");
  wait(b);
  fail_a_system_call();
}

TEST_F(Guard, APointerToUnprotectedMemoryNeedsALaterTask) {
  const std::string message =
      "the host takes a pointer to 'imported' without waiting for task 't', which writes it";
  push({}, {imported});
  pointer_to(imported);
  wait(a);
  expect_finding([&] { wait(imported); }, message);
  expect_finding([&] { wait_all(); }, message);
  expect_finding([&] { guard.remove(*imported->audit), guard.end_host_call(); }, message);
  push({imported}, {});
  wait_all();
}

TEST_F(Guard, APointerToPagesThatAreStillOpenNeedsALaterTaskIfTheyAreWritten) {
  guard.admit(records.task("t", {a}, {b}));
  write_byte(pointer_to(a));
  expect_finding([&] { pointer_to(b), wait_all(); },
                 "the host takes a pointer to 'b' without waiting for task 't', which writes it");
  fail_a_system_call();
  wait_all();
}

TEST_F(Guard, APointerThatMayBeForSomeoneElsesWorkIsNotBlamed) {
  VarState* const bare = add("bare", {}, false);
  push({}, {bare});
  pointer_to(bare);

  Task& foreign = hold(push_from_another_thread({}, {a}));
  pointer_to(a);
  complete(foreign);

  Task& reader = hold(push({imported}, {}));
  write_byte(pointer_to(imported));
  complete(reader);

  during(push_from_another_thread({}, {imported}), [&] { pointer_to(imported); });
  run(push({}, {imported}), [&] { pointer_to(imported); });
  wait_all();
}

TEST_F(Guard, ATaskThatRunsElsewhereDoesNotExcuseAPointer) {
  push({}, {imported});
  const auto beside_an_unrelated_task = [&] {
    during(push_from_another_thread({}, {a}), [&] { pointer_to(imported); });
    wait_all();
  };
  expect_finding(beside_an_unrelated_task, "the host takes a pointer to 'imported'~");
}

class WaitingHost : public Guard {
 protected:
  // Starts a thread that pushes a task, starts it, and takes a pointer to its variable. Returns
  // when that thread is waiting for the task to end, or has given up.
  std::jthread start_host(VarState* var) {
    std::jthread host([this, var] {
      task = &push({}, {var});
      guard.enter(*task, nullptr);
      thread_ = gettid();
      const Stopwatch stopwatch;
      pointer_to(var);
      seconds_waited = stopwatch.seconds();
      is_done_ = true;
    });
    EXPECT_TRUE(test::eventually([&] { return is_done_ || (thread_ != 0 && is_asleep(thread_)); }));
    return host;
  }

  Task* task = nullptr;
  double seconds_waited = 0;

 private:
  std::atomic<pid_t> thread_ = 0;
  std::atomic<bool> is_done_ = false;
};

TEST_F(WaitingHost, GoesBeforeTheNextTask) {
  const auto run_the_next_task = [&] {
    const std::jthread host = start_host(imported);
    Task& next = push({}, {});
    guard.leave(*task);
    guard.enter(next, nullptr);
    wait_all();
    _exit(0);
  };
  expect_finding(run_the_next_task, "the host takes a pointer to 'imported'~");
}

TEST_F(WaitingHost, GivesUpInTheEndAndIsForgottenInAForkedChild) {
  std::jthread host = start_host(a);
  EXPECT_TRUE(test::succeeds_in_child([&] {
    reset_in_child();
    run(push({}, {}));
    wait_all(0);
    return access() == "-ww";
  }));
  host.join();
  EXPECT_GT(seconds_waited, kShortWaitSeconds);
  guard.leave(*task);
  run(push({}, {}));
}

TEST_F(Guard, ATaskThatForksReportsWithoutItsCallerInTheChild) {
  Caller in_the_parent;
  const auto fault_in_child = [&] {
    const test::Outcome outcome = test::run_in_child([&] {
      reset_in_child();
      write_byte(memory.at(1).data());
    });
    EXPECT_TRUE(outcome.says("task 't' writes 'b' at byte 0"));
  };
  run(push({}, {}), fault_in_child, &in_the_parent);
}

// The engine hides these calls from TSan, so only a test like this one shows it a missing lock.
TEST_F(Guard, EveryCallTakesTheLock) {
  Task& task = records.task("t", {imported}, {a});
  Task& marker = records.marker(a);
  VarState* const added = records.var("added", memory.at(3), true);
  std::optional<MemoryGuard> first;
  std::optional<MemoryGuard> second(std::in_place);
  std::optional<MemoryGuard> third;
  test::in_turn({[&] { first.emplace(); }, [&] { second.reset(); }, [&] { third.emplace(); },
                 [&] { guard.add(added->audit, nullptr); }, [&] { guard.admit(task); },
                 [&] { guard.note_access(a->audit, nullptr); },
                 [&] { errno = EFAULT, guard.begin_host_call(); },
                 [&] { guard.enter(task, nullptr); }, [&] { guard.hold_for_completion(task, 1); },
                 [&] { guard.leave(task); }, [&] { guard.hold_for_completion(task, -1); },
                 [&] { guard.admit(marker); }, [&] { guard.waited_for(a->audit, marker, nullptr); },
                 [&] { guard.remove(*added->audit); }, [&] { guard.waited_for_all(marker.root); }});
  EXPECT_EQ(access(), "www");
}

}  // namespace
}  // namespace tensan::internal
