#include "tensan/diag/stack_trace.h"

#include <algorithm>
#include <cerrno>

#include "tensan/base/sync/fork_gate.h"
#include "tensan/diag/options.h"
#include "tensan/diag/symbols/lookup.h"
#include "tensan/diag/unwind/unwinder.h"
#include "tensan/findings/text.h"

namespace tensan {
namespace {

constexpr size_t kMaxSkip = 8;
constexpr size_t kOwnFrames = internal::kUnwinderFrames + 1;

// Prevents recursion: an unwinder that fails may throw an Error, whose constructor
// captures a stack.
constinit thread_local bool inside_unwinder = false;

}  // namespace

StackTrace::StackTrace(std::span<void* const> frames) noexcept
    : size_(std::min(frames.size(), kMaxFrames)) {
  std::copy_n(frames.begin(), size_, slots_.begin());
}

StackTrace& StackTrace::operator=(const StackTrace& other) noexcept {
  if (this == &other) return *this;
  std::ranges::copy(other.frames(), slots_.begin());
  first_ = 0;
  size_ = other.size_;
  return *this;
}

StackTrace StackTrace::capture(size_t skip) noexcept {
  static_assert(std::tuple_size_v<decltype(slots_)> == kOwnFrames + kMaxSkip + kMaxFrames);
  StackTrace trace;
  const auto depth = static_cast<size_t>(options().stack_trace_depth);
  if (depth == 0 || inside_unwinder) return trace;

  skip = std::min(skip, kMaxSkip);
  int count = 0;
  const int callers_errno = errno;  // The unwinder probes memory with system calls.
  inside_unwinder = true;
  try {
    const internal::ForkGate::Pass pass(internal::unwinder_gate());
    count = internal::unwind(trace.slots_.data(), static_cast<int>(kOwnFrames + skip + depth));
  } catch (...) {  // NOLINT(bugprone-empty-catch): the trace stays empty.
  }
  inside_unwinder = false;
  errno = callers_errno;

  // The back end has a frame of its own only if it was compiled without a tail call.
  const auto found = static_cast<size_t>(std::max(count, 0));
  if (found < kOwnFrames) return trace;
  const bool tail_called = trace.slots_[kOwnFrames - 1] == __builtin_return_address(0);
  trace.first_ = std::min(found, skip + kOwnFrames - (tail_called ? 1 : 0));
  trace.size_ = std::min(found - trace.first_, depth);
  return trace;
}

std::string StackTrace::to_string() const {
  const internal::StackView stack = {.addresses = frames()};
  internal::StringWriter out;
  internal::with_symbols({&stack, 1},
                         [&](const auto& symbols) { write_stacks(out, {&stack, 1}, symbols); });
  return out.take();
}

}  // namespace tensan
