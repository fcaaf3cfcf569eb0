// What a thread needs for its own stack overflow to be reported.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tensan::internal {

struct ThreadStack {
  uintptr_t low = 0;      // 0 if it is not known.
  size_t size_bytes = 0;  // 0 if the thread was not prepared.
  size_t guard_bytes = 0;
  const char* size_setting = nullptr;  // What the user changes to make it larger.
};

inline constexpr const char* kWorkerStackSetting = "worker_stack_kb in TENSAN_OPTIONS";

// Records the bounds of the thread's stack, and gives the thread an alternate signal stack until it
// ends. Only the first call on a thread counts. If there is no memory, it gets no signal stack.
void prepare_thread(const char* size_setting) noexcept;

// Only records the bounds. If `stack` has no size, it asks the C library, which allocates.
void note_thread_stack(const ThreadStack& stack) noexcept;

// Async-signal-safe.
ThreadStack this_thread_stack() noexcept;

}  // namespace tensan::internal
