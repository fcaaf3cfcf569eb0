// State that a thread keeps for a check, and that other threads may look at.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "tensan/checker/core/thread_registry.h"
#include "tensan/checker/interpose/runtime/own_memory.h"

namespace tensan::checker {

enum class Part : uint8_t {
  kQuarantine,
  kRecycler,
  kStackCache,
  kLockSites,
  kWait,
  kBiography,
  kBlas,
  kCachedVerdicts,
  kEnvironment,
  kLocks,
  kPools,
  kFork,
  kStart,
  kSignalStack,
  kCount
};

static_assert(static_cast<size_t>(Part::kCount) <= ThreadRecord::kMostParts);

inline constinit ThreadRegistry all_threads;

// Reserves a record for a thread that is about to be started. The new thread then adopts it.
ThreadRecord& reserve_thread_record();
void adopt_thread_record(ThreadRecord& record);

// Null until this thread has one, and once it has begun to end.
inline constinit thread_local ThreadRecord* own_thread_record = nullptr;
ThreadRecord* make_own_thread_record();

// Copies of this thread's parts, which save a load on the hottest paths.
inline constinit thread_local std::array<void*, static_cast<size_t>(Part::kCount)> own_parts = {};

// An address above every frame of a thread that has this stack pointer.
uintptr_t end_of_stack(uintptr_t stack_pointer, pthread_t thread);

// Threads other than this one that have started, or are about to.
bool has_other_threads();

// Marks the other threads as lost. Call it first thing in a forked child.
void lose_other_threads(const CapturedStack* fork);

// One T for each thread, made on first use. When a ThreadRecord is reused, the next thread inherits
// the T unchanged, so T must itself show whether its contents are current.
template <class T, Part kPart>
class PerThread {
 public:
  static T* find(const ThreadRecord& record) {
    return static_cast<T*>(
        record.parts[static_cast<size_t>(kPart)].load(std::memory_order_acquire));
  }

  static T& of(ThreadRecord& record) {
    if (T* part = find(record)) [[likely]]
      return *part;
    T& part = make_permanent<T>();
    record.parts[static_cast<size_t>(kPart)].store(&part, std::memory_order_release);
    return part;
  }

  // Null in a thread that is ending.
  static T* own() { return own_if_used() != nullptr ? own_if_used() : begin_using(); }

  // Null until this thread has called own().
  static T* own_if_used() { return static_cast<T*>(own_parts[static_cast<size_t>(kPart)]); }

  // Calls `visit(record, part)` for every other thread that has the part, lost or live.
  template <class Visit>
  static void for_each_other(const Visit& visit) {
    for (ThreadRecord* record = all_threads.first(); record != nullptr; record = record->next) {
      T* const part = find(*record);
      if (part != nullptr && record != own_thread_record && record->id != 0) visit(*record, *part);
    }
  }

 private:
  [[gnu::noinline]] static T* begin_using() {
    ThreadRecord* const record = make_own_thread_record();
    if (record != nullptr) own_parts[static_cast<size_t>(kPart)] = &of(*record);
    return own_if_used();
  }
};

}  // namespace tensan::checker
