#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <string>

namespace tensan {

// Return addresses, innermost first. Names are looked up only when the trace is printed.
class StackTrace {
 public:
  static constexpr size_t kMaxFrames = 64;

  StackTrace() noexcept {}  // Not defaulted, or `StackTrace()` would zero every frame.

  // Keeps the first kMaxFrames of `frames`.
  explicit StackTrace(std::span<void* const> frames) noexcept;

  StackTrace(const StackTrace& other) noexcept : StackTrace(other.frames()) {}
  StackTrace& operator=(const StackTrace& other) noexcept;

  // The caller's stack without its `skip` innermost frames (8 at most), up to the option
  // stack_trace_depth. The result is empty if the unwinder fails, or if this thread is already
  // inside a capture.
  [[gnu::noinline]] static StackTrace capture(size_t skip = 0) noexcept;

  std::span<void* const> frames() const noexcept { return {slots_.data() + first_, size_}; }
  bool empty() const noexcept { return size_ == 0; }

  // One line for each frame, inlined ones included, in the sanitizers' format. A frame that cannot
  // be named is given as a module and an offset.
  std::string to_string() const;

 private:
  // The unwinder writes here, starting with frames that are then skipped.
  std::array<void*, kMaxFrames + 10> slots_;
  size_t first_ = 0;
  size_t size_ = 0;
};

}  // namespace tensan
