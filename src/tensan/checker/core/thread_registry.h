#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <cstddef>

#include "tensan/checker/core/arena.h"

namespace tensan::checker {

class CapturedStack;

// One thread's entry in the list of all threads. Records are reused, and never freed.
struct ThreadRecord {
  static constexpr size_t kMostParts = 16;

  bool is_live() const { return id.load(std::memory_order_acquire) != 0 && !is_lost; }

  std::atomic<pid_t> id{0};  // 0 while the record is free, and -1 until its thread has started.
  pthread_t handle = 0;
  // In a forked child: the thread stayed in the parent. Such a record is never reused.
  bool is_lost = false;
  const CapturedStack* lost_at = nullptr;  // The fork that left it behind.
  ThreadRecord* next = nullptr;
  std::array<std::atomic<void*>, kMostParts> parts = {};  // What each check keeps for the thread.
};

// The threads of the process, and in a forked child those that stayed in the parent. It takes no
// lock.
class ThreadRegistry {
 public:
  ThreadRecord* first() const { return first_.load(std::memory_order_acquire); }

  // For a thread that is about to start. Null if there is no memory.
  ThreadRecord* reserve(Arena& arena);
  void release(ThreadRecord& record);

  // How many threads have started, or are about to, and have not ended.
  int live_count() const { return live_count_.load(kRelaxed); }

  // Marks every thread but `survivor`, which may be null, as lost. Call it first thing in
  // a forked child.
  void lose_all_but(const ThreadRecord* survivor, const CapturedStack* fork);

  // Null if no live thread has this ID.
  ThreadRecord* find_live(pid_t id) const;

  // The lost thread that had this ID. Null if there is none, or a live thread has the ID now.
  const ThreadRecord* find_lost(pid_t id) const;

 private:
  std::atomic<ThreadRecord*> first_{nullptr};
  std::atomic<int> live_count_{0};
};

}  // namespace tensan::checker
