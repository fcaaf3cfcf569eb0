// What a thread is waiting for.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <optional>

#include "tensan/checker/interpose/runtime/stacks.h"

namespace tensan::checker {

// A wait without a timeout, as far as the program is concerned.
struct Wait {
  enum class Kind : uint8_t {
    kMutex,
    kReading,  // For a read-write lock.
    kWriting,
    kStream,           // For a FILE's lock.
    kInternalLock,     // For one of the C library's other locks, which record no owner.
    kThreadEnd,        // In pthread_join.
    kInterpreterLock,  // For Python's lock.
    kWakeUp,           // On a condition variable, a semaphore, a barrier or a bare futex.
  };

  bool is_for_lock() const { return kind <= Kind::kInternalLock; }

  // The thread's stacks.
  Origin origin() const;

  pid_t thread = 0;
  Kind kind = Kind::kWakeUp;
  const void* object = nullptr;  // For kThreadEnd, the other thread's record.
  bool holds_interpreter_lock = false;
  Origin known_origin = {};
  std::optional<internal::BlockedCall> call = {};
};

// The checker turns a long wait for a lock into a series of timed ones. This lets other threads see
// it for what it is, until the same thread calls withdraw_wait().
void publish_wait(const Wait& wait);
void withdraw_wait();

// Gives nothing unless `call` is a wait that lasts until some other thread of this process acts.
std::optional<Wait> wait_in(pid_t thread, const internal::BlockedCall& call);

// The same for whatever another thread is doing now.
std::optional<Wait> wait_of(pid_t thread);

// glibc's lock for a stream.
struct StreamLock {
  int word;
  int count;
  pthread_t owner;
};

// Null if no live thread has this handle.
const ThreadRecord* thread_with_handle(pthread_t handle);

}  // namespace tensan::checker
