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

  StackTrace() = default;

  // Keeps the first kMaxFrames of `frames`.
  explicit StackTrace(std::span<void* const> frames) noexcept;

  // The caller's stack without its `skip` innermost frames, up to the option stack_trace_depth.
  // The result is empty if the unwinder fails, or if this thread is already inside a capture.
  [[gnu::noinline]] static StackTrace capture(size_t skip = 0) noexcept;

  std::span<void* const> frames() const noexcept { return {frames_.data(), size_}; }
  bool empty() const noexcept { return size_ == 0; }

  // One line for each frame, inlined ones included, in the sanitizers' format.
  std::string to_string() const;

 private:
  std::array<void*, kMaxFrames> frames_{};
  size_t size_ = 0;
};

}  // namespace tensan
