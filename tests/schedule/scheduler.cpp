#include "tests/schedule/scheduler.h"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <ranges>
#include <string>
#include <utility>

namespace tensan::test {
namespace {

using namespace std::chrono_literals;

constexpr uint64_t kMostSteps = 3'000'000;
constexpr uint64_t kMostDemotions = 4;

// Threads start with a priority between this and twice this. Changed ones are outside that range.
constexpr uint64_t kPriorityBase = uint64_t{1} << 32;

// How far a look at the clock advances it. They make a worker's spin long, short and absent.
constexpr std::array<Scheduler::Time, 3> kTicks = {3us, 12us, 60us};

// A thread that sleeps for less than this is about to run, and does not count as idle.
constexpr Scheduler::Time kShortSleep = 1ms;

// Relaxed, because an audit engine hides the start of its threads from TSan.
constinit std::atomic<Scheduler*> the_scheduler = nullptr;
constinit thread_local Scheduler::Thread* self = nullptr;
constinit thread_local bool is_inside = false;

bool is_blocked(const Scheduler::Thread& thread) { return thread.wait.description != nullptr; }

void unblock(Scheduler::Thread& thread, bool timed_out) {
  thread.wait = {};
  thread.timed_out = timed_out;
}

// Empty for the first thread, whose handle is not recorded.
std::string name_of(const Scheduler::Thread& thread) {
  std::array<char, 16> name = {};
  if (thread.main != nullptr) pthread_getname_np(thread.handle, name.data(), name.size());
  return name.data();
}

// Handing the turn over is far quicker on one CPU, and sched_getcpu() then cannot affect a run.
void stay_on_this_cpu() {
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  CPU_SET(static_cast<size_t>(sched_getcpu()), &cpus);
  sched_setaffinity(0, sizeof cpus, &cpus);
}

}  // namespace

Scheduler::Entry::Entry()
    : scheduler_(self != nullptr && !is_inside ? the_scheduler.load(std::memory_order_relaxed)
                                               : nullptr),
      hidden_(scheduler_ != nullptr) {
  if (scheduler_ != nullptr) is_inside = true;
}

Scheduler::Entry::~Entry() {
  if (scheduler_ != nullptr) is_inside = false;
}

Scheduler::Scheduler(uint64_t seed, uint64_t expected_steps)
    : random_(seed),
      expected_steps_(std::max<uint64_t>(expected_steps, 1)),
      is_random_walk_(choose(4) == 0),
      has_spurious_wakeups_(choose(4) == 0),
      tick_(kTicks[choose(kTicks.size())]),
      demotion_steps_(1 + choose(kMostDemotions)),
      lowest_priority_(kPriorityBase),
      highest_priority_(2 * kPriorityBase) {
  for (uint64_t& step : demotion_steps_) step = choose(expected_steps_);
  stay_on_this_cpu();
  pthread_key_create(&end_key_, end_thread);
  the_scheduler.store(this, std::memory_order_relaxed);
  self = &add_thread(nullptr, nullptr);
}

void Scheduler::stop() { self = nullptr; }

void Scheduler::step() {
  if (++steps_ > kMostSteps) fail("the threads keep running, and never finish");
  if (std::ranges::count(demotion_steps_, steps_) > 0) self->priority = --lowest_priority_;
  switch_threads();
}

void Scheduler::yield() {
  self->priority = --lowest_priority_;
  step();
}

bool Scheduler::block(const Wait& wait) {
  self->wait = wait;
  step();
  return !self->timed_out;
}

void Scheduler::wake_one(const void* object) {
  const int waiters = count_waiters(object);
  if (waiters == 0) return;
  uint64_t to_skip = choose(static_cast<uint64_t>(waiters));
  for (Thread& thread : threads_) {
    if (thread.wait.object != object) continue;
    if (to_skip == 0) return unblock(thread, /*timed_out=*/false);
    --to_skip;
  }
}

void Scheduler::wake_all(const void* object) {
  for (Thread& thread : threads_) {
    if (thread.wait.object == object) unblock(thread, /*timed_out=*/false);
  }
}

int Scheduler::count_waiters(const void* object) const {
  return static_cast<int>(std::ranges::count_if(
      threads_, [&](const Thread& thread) { return thread.wait.object == object; }));
}

void Scheduler::interrupt_later() {
  const uint64_t moment = steps_ + choose(expected_steps_ - std::min(steps_, expected_steps_ / 2));
  const std::function<bool()> has_come = [&] { return steps_ >= moment; };
  self->priority = ++highest_priority_;
  block({.description = "its moment", .condition = &has_come, .ends_when_idle = true});
}

Scheduler::Thread& Scheduler::add_thread(void* (*main)(void*), void* argument) {
  Thread& thread = threads_.emplace_back();
  thread.main = main;
  thread.argument = argument;
  thread.priority = kPriorityBase + choose(kPriorityBase);
  sem_init(&thread.turn, 0, 0);
  return thread;
}

void* Scheduler::run_thread(void* record) {
  self = static_cast<Thread*>(record);
  Thread start;
  {
    const Entry scheduler;
    scheduler->await_turn();
    self->id = gettid();
    pthread_setspecific(scheduler->end_key_, record);
    start = *self;
  }
  return start.main(start.argument);
}

// A key's destructor runs after those of the thread's thread-locals, which may take locks.
void Scheduler::end_thread(void* /*record*/) {
  const Entry scheduler;
  Thread& thread = *std::exchange(self, nullptr);
  thread.has_ended = true;
  scheduler->wake_all(&thread);
  scheduler->exiting_thread_ = thread.id;
  sem_post(&scheduler->choose_next().turn);
}

void Scheduler::await_end_of(pthread_t handle) {
  const auto thread = std::ranges::find_if(threads_, [&](const Thread& each) {
    return each.is_joinable && pthread_equal(each.handle, handle) != 0;
  });
  if (thread == threads_.end()) fail("a thread is joined twice, or was left behind by a fork");
  thread->is_joinable = false;
  if (!thread->has_ended) block({.description = "the end of a thread", .object = &*thread});
}

void Scheduler::forget_other_threads() {
  for (Thread& thread : threads_) {
    if (&thread == self) continue;
    thread.has_ended = true;
    thread.is_joinable = false;
    thread.wait = {};
  }
}

int Scheduler::count_other_threads(std::string_view prefix) const {
  return static_cast<int>(std::ranges::count_if(threads_, [&](const Thread& thread) {
    return &thread != self && !thread.has_ended && name_of(thread).starts_with(prefix);
  }));
}

void Scheduler::set_invariant(const void* mutex, std::function<void()> check) {
  invariants_[mutex] = std::move(check);
}

void Scheduler::note_unlocked(const void* mutex) {
  if (const auto found = invariants_.find(mutex); found != invariants_.end()) found->second();
  wake_all(mutex);
}

void Scheduler::fail(const char* problem) const {
  std::fprintf(stderr, "At step %lu, %s.\n", steps_, problem);
  for (size_t number = 0; number < threads_.size(); ++number) {
    const Thread& thread = threads_[number];
    if (thread.has_ended) continue;
    std::fprintf(stderr, "  thread %zu '%s' %s%s\n", number, name_of(thread).c_str(),
                 is_blocked(thread) ? "waits for " : "can run",
                 is_blocked(thread) ? thread.wait.description : "");
  }
  std::fflush(stdout);
  // Not _exit, at which TSan would add a report about each thread that has not been joined.
  while (true) syscall(SYS_exit_group, 1);
}

Scheduler::Thread* Scheduler::find_runnable() {
  Thread* chosen = nullptr;
  uint64_t candidates = 0;
  for (Thread& thread : threads_) {
    if (thread.wait.condition != nullptr && (*thread.wait.condition)()) unblock(thread, false);
    if (thread.wait.deadline <= now_) unblock(thread, /*timed_out=*/true);
    if (thread.has_ended || is_blocked(thread)) continue;
    const bool wins = is_random_walk_ ? choose(++candidates) == 0
                                      : chosen == nullptr || thread.priority > chosen->priority;
    if (wins) chosen = &thread;
  }
  return chosen;
}

// Returns false if no wait can end.
bool Scheduler::pass_time() {
  Time earliest = kNever;
  for (const Thread& thread : threads_) earliest = std::min(earliest, thread.wait.deadline);
  if (earliest - now_ > kShortSleep) {
    // The newest first: an older thread may be waiting for what the newer ones will do.
    for (Thread& thread : std::views::reverse(threads_)) {
      if (!thread.wait.ends_when_idle) continue;
      unblock(thread, /*timed_out=*/true);
      return true;
    }
  }
  if (earliest != kNever) now_ = earliest;
  return earliest != kNever;
}

Scheduler::Thread& Scheduler::choose_next() {
  while (true) {
    if (Thread* next = find_runnable()) return *next;
    if (!pass_time()) fail("every thread is blocked: a deadlock, or a lost wake-up");
  }
}

void Scheduler::switch_threads() {
  Thread& next = choose_next();
  if (&next == self) return;
  sem_post(&next.turn);
  await_turn();
}

void Scheduler::await_turn() {
  const int saved_errno = errno;
  while (sem_wait(&self->turn) != 0) {
  }
  // Whether a thread is still alive at a fork must not be left to chance.
  const pid_t exiting = std::exchange(exiting_thread_, 0);
  while (exiting != 0 && tgkill(getpid(), exiting, 0) == 0) sched_yield();
  errno = saved_errno;
}

}  // namespace tensan::test
