// Follows waits from thread to thread, and reports those that can never end.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "tensan/checker/interpose/waits/wait.h"

namespace tensan::checker {

class DeadlockSearch {
 public:
  // Starts from the calling thread's wait. The object is too large for a small stack.
  explicit DeadlockSearch(const Wait& own);

  // Whether the search ended in a cycle, or at an owner that has gone.
  bool has_found() const { return is_found_; }

  // Tells one deadlock from another.
  uint64_t identity() const;

  // Whether it ended at a thread that is waiting to be woken.
  bool has_met_sleeper() const { return has_met_sleeper_; }

  // The calling thread's stack starts at `instruction`. Returns false if the finding is suppressed.
  bool report(uintptr_t instruction) const;

 private:
  static constexpr size_t kMostThreads = 128;

  struct Link {
    Wait wait;
    pid_t blocker;  // As the lock records it, so it may be an ID from before a fork.
  };

  bool follow(const Wait& wait);
  bool follow_blocker(pid_t blocker);
  bool follow_readers(const Wait& wait);
  pid_t sole_blocker(const Wait& wait) const;
  std::span<const Link> culprits() const { return std::span(path_).first(size_).subspan(first_); }

  std::array<Link, kMostThreads> path_ = {};
  size_t size_ = 0;
  size_t first_ = 0;  // The links before this one only lead to the deadlock.
  size_t steps_left_ = 4 * kMostThreads;
  bool is_found_ = false;
  bool is_owner_gone_ = false;
  bool has_met_sleeper_ = false;
};

// The thread that the lock itself, or the join, names as the one to wait for. Or 0.
pid_t recorded_blocker(const Wait& wait);

// Adds a line that says what the thread waits for, and who holds that.
void describe_blockage(internal::Writer& out, const Wait& wait, pid_t blocker, bool is_gone);

// Whether this process has reported a deadlock, and has been told to go on.
bool has_reported_deadlock();

}  // namespace tensan::checker
