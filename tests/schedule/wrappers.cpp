// Sends the library's locks, waits, wake-ups, threads and clocks through the Scheduler. The linker
// puts these functions in the way of the real ones, so the library under test is the one that the
// other tests use. A thread that is not scheduled gets the real function.

#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <ctime>
#include <mutex>

#include "tensan/base/build.h"
#include "tensan/base/sync/atomic.h"
#include "tests/schedule/scheduler.h"
#include "tests/schedule/wrap.h"

namespace tensan::test {
namespace {

using Entry = Scheduler::Entry;
using Time = Scheduler::Time;

bool is_scheduled() { return static_cast<bool>(Entry()); }

void step() {
  if (const Entry scheduler; scheduler) scheduler->step();
}

void wake_all(const void* object) {
  if (const Entry scheduler; scheduler) scheduler->wake_all(object);
}

Time as_time(const timespec& time) {
  return std::chrono::seconds(time.tv_sec) + Time(time.tv_nsec);
}

// The real condition variable is never waited on, so its first bytes are free for this. A child
// that does not reset one still counts its parent's waiters, and glibc would wait for them.
struct Waiters {
  int count;
  pid_t process;
};

Waiters& waiters_of(const Entry& scheduler, void* condition) {
  auto& waiters = *static_cast<Waiters*>(condition);
  if (waiters.count > 0 && waiters.process != getpid()) {
    scheduler->fail("a condition variable still has waiters that a fork left behind");
  }
  waiters.process = getpid();
  return waiters;
}

// Whether a pthread_once is in progress. A child starts it afresh, as glibc does.
constinit bool is_in_once = false;

// Handlers for the child run in order of registration, and the library's take steps.
[[gnu::constructor(101)]] void register_before_the_library() {
  pthread_atfork(nullptr, nullptr, [] {
    if (const Entry scheduler; scheduler) {
      scheduler->forget_other_threads();
      is_in_once = false;
    }
  });
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)

extern "C" void tensan_before_atomic_step() { step(); }

// The real mutex holds the state, so TSan sees the order that it gives.
WRAP(pthread_mutex_trylock, int, pthread_mutex_t* mutex) {
  step();
  const int status = __real_pthread_mutex_trylock(mutex);
  if (const Entry scheduler; scheduler && status != 0) scheduler->yield();
  return status;
}

WRAP(pthread_mutex_lock, int, pthread_mutex_t* mutex) {
  if (!is_scheduled()) return __real_pthread_mutex_lock(mutex);
  step();
  while (__real_pthread_mutex_trylock(mutex) != 0) {
    Entry()->block({.description = "a mutex", .object = mutex});
  }
  return 0;
}

WRAP(pthread_mutex_unlock, int, pthread_mutex_t* mutex) {
  const int status = __real_pthread_mutex_unlock(mutex);
  if (const Entry scheduler; scheduler) scheduler->note_unlocked(mutex);
  step();
  return status;
}

namespace {

// Returns false at the deadline.
bool wait_for_signal(void* condition, pthread_mutex_t* mutex, Time deadline) {
  step();
  __real_pthread_mutex_unlock(mutex);
  bool is_signalled = true;
  {
    const Entry scheduler;
    scheduler->note_unlocked(mutex);
    ++waiters_of(scheduler, condition).count;
    if (!scheduler->wakes_spuriously()) {
      is_signalled = scheduler->block(
          {.description = "a condition variable", .object = condition, .deadline = deadline});
    }
    --waiters_of(scheduler, condition).count;
  }
  __wrap_pthread_mutex_lock(mutex);
  return is_signalled;
}

// Returns false if the thread is not scheduled.
bool notify(void* condition, void (Scheduler::*wake)(const void*)) {
  const Entry scheduler;
  if (!scheduler) return false;
  scheduler->step();
  waiters_of(scheduler, condition);
  (scheduler.operator->()->*wake)(condition);
  return true;
}

}  // namespace

// libstdc++ has these three members of std::condition_variable out of line.
WRAP(_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE, void, void* condition,
     std::unique_lock<std::mutex>& lock) {
  if (!is_scheduled()) {
    return __real__ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE(condition, lock);
  }
  wait_for_signal(condition, lock.mutex()->native_handle(), Scheduler::kNever);
}

WRAP(_ZNSt18condition_variable10notify_oneEv, void, void* condition) {
  if (notify(condition, &Scheduler::wake_one)) return;
  __real__ZNSt18condition_variable10notify_oneEv(condition);
}

WRAP(_ZNSt18condition_variable10notify_allEv, void, void* condition) {
  if (notify(condition, &Scheduler::wake_all)) return;
  __real__ZNSt18condition_variable10notify_allEv(condition);
}

WRAP(pthread_cond_clockwait, int, pthread_cond_t* condition, pthread_mutex_t* mutex,
     clockid_t clock, const timespec* deadline) {
  if (!is_scheduled()) return __real_pthread_cond_clockwait(condition, mutex, clock, deadline);
  return wait_for_signal(condition, mutex, as_time(*deadline)) ? 0 : ETIMEDOUT;
}

WRAP(sem_trywait, int, sem_t* semaphore) {
  step();
  return __real_sem_trywait(semaphore);
}

WRAP(sem_wait, int, sem_t* semaphore) {
  if (!is_scheduled()) return __real_sem_wait(semaphore);
  while (__wrap_sem_trywait(semaphore) != 0) {
    Entry()->block({.description = "a semaphore", .object = semaphore});
  }
  return 0;
}

WRAP(sem_post, int, sem_t* semaphore) {
  step();
  const int status = __real_sem_post(semaphore);
  wake_all(semaphore);
  return status;
}

WRAP(pthread_once, int, pthread_once_t* once, void (*initialize)()) {
  if (!is_scheduled()) return __real_pthread_once(once, initialize);
  {
    const Entry scheduler;
    while (is_in_once) {
      scheduler->block({.description = "pthread_once", .object = &is_in_once});
    }
    is_in_once = true;
  }
  const int status = __real_pthread_once(once, initialize);
  const Entry scheduler;
  is_in_once = false;
  scheduler->wake_all(&is_in_once);
  return status;
}

// A sanitizer calls this while it starts, before any instrumented code can run.
const bool kHaveConstructorsRun = getpid() > 0;
WRAP(pthread_atfork, TENSAN_UNINSTRUMENTED int, void (*prepare)(), void (*parent)(),
     void (*child)()) {
  const int status = __real_pthread_atfork(prepare, parent, child);
  if (kHaveConstructorsRun) step();
  return status;
}

WRAP(pthread_create, int, pthread_t* handle, const pthread_attr_t* attributes, void* (*main)(void*),
     void* argument) {
  if (!is_scheduled()) return __real_pthread_create(handle, attributes, main, argument);
  Scheduler::Thread& thread = Entry()->add_thread(main, argument);
  const int status = __real_pthread_create(handle, attributes, Scheduler::run_thread, &thread);
  const Entry scheduler;
  thread.has_ended = status != 0;
  if (status == 0) thread.handle = *handle;
  scheduler->step();
  return status;
}

WRAP(pthread_join, int, pthread_t handle, void** result) {
  if (const Entry scheduler; scheduler) scheduler->await_end_of(handle);
  return __real_pthread_join(handle, result);
}

// std::chrono::steady_clock::now(), whose result is passed as its count of nanoseconds is.
WRAP(_ZNSt6chrono3_V212steady_clock3nowEv, int64_t) {
  const Entry scheduler;
  if (!scheduler) return __real__ZNSt6chrono3_V212steady_clock3nowEv();
  return scheduler->read_clock().count();
}

WRAP(clock_gettime, int, clockid_t clock, timespec* time) {
  const Entry scheduler;
  if (!scheduler) return __real_clock_gettime(clock, time);
  const int64_t now = scheduler->read_clock().count();
  *time = {.tv_sec = now / std::nano::den, .tv_nsec = now % std::nano::den};
  return 0;
}

WRAP(nanosleep, int, const timespec* duration, timespec* remaining) {
  const Entry scheduler;
  if (!scheduler) return __real_nanosleep(duration, remaining);
  scheduler->block({.description = "time", .deadline = scheduler->now() + as_time(*duration)});
  return 0;
}

// NOLINTEND(readability-identifier-naming)

}  // namespace tensan::test
