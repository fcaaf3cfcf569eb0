#include "tensan/diag/fork_gate.h"

#include "tensan/diag/system.h"

namespace tensan::internal {
namespace {

// The forking thread may pass: other libraries' fork handlers run while the gates are closed.
constinit thread_local int gates_closed_here = 0;

}  // namespace

// Relaxed operations with separate fences order memory for the processor but not for TSan.
ForkGate::Pass::Pass(ForkGate& gate) noexcept : gate_(gate) {
  uint32_t state = gate_.state_.load(std::memory_order_relaxed);
  while (true) {
    if ((state & kClosed) != 0 && gates_closed_here == 0) {
      pause_briefly();
      state = gate_.state_.load(std::memory_order_relaxed);
    } else if (gate_.state_.compare_exchange_weak(state, state + 1, std::memory_order_relaxed)) {
      break;
    }
  }
  std::atomic_thread_fence(std::memory_order_acquire);
}

ForkGate::Pass::~Pass() {
  std::atomic_thread_fence(std::memory_order_release);
  gate_.state_.fetch_sub(1, std::memory_order_relaxed);
}

void ForkGate::close() noexcept {
  ++gates_closed_here;
  state_.fetch_or(kClosed, std::memory_order_relaxed);
  while (state_.load(std::memory_order_relaxed) != kClosed) pause_briefly();
  std::atomic_thread_fence(std::memory_order_acquire);
}

void ForkGate::open() noexcept {
  std::atomic_thread_fence(std::memory_order_release);
  state_.fetch_and(~kClosed, std::memory_order_relaxed);
  --gates_closed_here;
}

}  // namespace tensan::internal
