// Runs the threads of a test one at a time, and lets a seed choose who runs next.
//
// Most seeds use probabilistic concurrency testing (Burckhardt et al., ASPLOS 2010): each thread
// gets a random priority, the highest that can run does, and at a few random steps the running
// thread drops to the lowest. The other seeds choose a thread at random at every step.
//
// Time is simulated. It advances when a thread reads the clock, and when every thread is blocked.
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include <chrono>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <string_view>
#include <vector>

#include "tensan/base/random.h"
#include "tensan/base/sanitizers/tsan.h"

namespace tensan::test {

class Scheduler {
 public:
  using Time = std::chrono::nanoseconds;
  static constexpr Time kNever = Time::max();

  // What a blocked thread is waiting for.
  struct Wait {
    const char* description = nullptr;
    const void* object = nullptr;  // For wake_one and wake_all.
    Time deadline = kNever;
    const std::function<bool()>* condition = nullptr;  // Checked at every step.
    bool ends_when_idle = false;  // That is, when no other thread can run or is about to.
  };

  struct Thread {
    void* (*main)(void*) = nullptr;
    void* argument = nullptr;
    pthread_t handle = {};
    pid_t id = 0;
    uint64_t priority = 0;
    bool has_ended = false;
    bool is_joinable = true;
    bool timed_out = false;
    Wait wait;  // Has no description while the thread can run.
    sem_t turn = {};
  };

  // Gives access to the scheduler, if the calling thread is a scheduled one. Meanwhile that
  // thread's calls go straight to the C library. They are hidden from TSan, so that taking turns
  // orders nothing and races are still reported.
  class Entry {
   public:
    Entry();
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry();

    explicit operator bool() const { return scheduler_ != nullptr; }
    Scheduler* operator->() const { return scheduler_; }

   private:
    Scheduler* const scheduler_;
    const internal::HiddenFromTsan hidden_;
  };

  // The calling thread becomes the first scheduled one, until stop(). A process can have one
  // scheduler. `expected_steps` is roughly how long the run will be.
  Scheduler(uint64_t seed, uint64_t expected_steps);
  static void stop();

  // Another thread may run now.
  void step();

  // As step(), for a thread that is spinning. It lets the others go first.
  void yield();

  // Returns false if the wait ended at its deadline, or because the others were idle.
  bool block(const Wait& wait);
  void wake_one(const void* object);
  void wake_all(const void* object);
  int count_waiters(const void* object) const;

  // Blocks for a random number of steps. The thread then has the highest priority.
  void interrupt_later();

  // Start the thread in run_thread, with the record as its argument, or else abandon the record.
  Thread& add_thread(void* (*main)(void*), void* argument);
  static void* run_thread(void* record);
  void await_end_of(pthread_t handle);
  void forget_other_threads();  // In a forked child.

  // Those that have not ended, and whose names start with `prefix`.
  int count_other_threads(std::string_view prefix) const;

  // Has `check` called whenever a thread has unlocked `mutex`, before any other thread runs.
  void set_invariant(const void* mutex, std::function<void()> check);
  void clear_invariant(const void* mutex) { invariants_.erase(mutex); }
  void note_unlocked(const void* mutex);

  Time read_clock() { return now_ += tick_; }
  Time now() const { return now_; }
  uint64_t steps() const { return steps_; }
  uint64_t choose(uint64_t count) { return random_.below(count); }
  bool wakes_spuriously() { return has_spurious_wakeups_ && choose(8) == 0; }

  [[noreturn]] void fail(const char* problem) const;

 private:
  static void end_thread(void* record);
  Thread* find_runnable();
  bool pass_time();
  Thread& choose_next();
  void switch_threads();
  void await_turn();

  internal::Random random_;
  const uint64_t expected_steps_;
  const bool is_random_walk_;
  const bool has_spurious_wakeups_;
  const Time tick_;
  std::vector<uint64_t> demotion_steps_;
  uint64_t lowest_priority_;
  uint64_t highest_priority_;

  uint64_t steps_ = 0;
  Time now_ = std::chrono::seconds(1);
  std::deque<Thread> threads_;
  std::map<const void*, std::function<void()>> invariants_;
  pthread_key_t end_key_ = {};
  pid_t exiting_thread_ = 0;
};

}  // namespace tensan::test
