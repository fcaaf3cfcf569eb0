#include "tensan/diag/stack_trace.h"

#define UNW_LOCAL_ONLY
#include <libunwind.h>

#include <algorithm>

#include "tensan/diag/fork.h"
#include "tensan/diag/fork_gate.h"
#include "tensan/diag/options.h"
#include "tensan/diag/symbolizer.h"

namespace tensan {
namespace {

constexpr size_t kMaxSkip = 8;

constinit thread_local bool capturing = false;

// libunwind takes locks with signals blocked; a child that inherits one hangs for good.
constinit internal::ForkGate unwinder_gate;
const internal::ForkRegistration kForkRegistration =
    internal::close_across_fork<unwinder_gate>(internal::ForkStage::kUnwinder);

}  // namespace

StackTrace::StackTrace(std::span<void* const> frames) noexcept
    : size_(std::min(frames.size(), kMaxFrames)) {
  std::copy_n(frames.begin(), size_, frames_.begin());
}

StackTrace StackTrace::capture(size_t skip) noexcept {
  // An unwinder that fails may raise an Error, and building that Error comes back here.
  if (capturing) return {};
  const auto depth = static_cast<size_t>(options().stack_trace_depth);
  if (depth == 0) return {};

  skip = std::min(skip, kMaxSkip) + 1;  // This function's own frame.
  std::array<void*, kMaxFrames + kMaxSkip + 1> frames;
  int count = 0;
  capturing = true;
  try {
    const internal::ForkGate::Pass pass(unwinder_gate);
    count = unw_backtrace(frames.data(), static_cast<int>(depth + skip));
  } catch (...) {
    count = 0;
  }
  capturing = false;

  if (count <= static_cast<int>(skip)) return {};
  return StackTrace(std::span(frames).first(static_cast<size_t>(count)).subspan(skip));
}

std::string StackTrace::to_string() const {
  return internal::format_frames(internal::symbolize(frames()));
}

}  // namespace tensan
