// Relaxed operations with separate fences order memory for the processor but not for TSan.
#include "tensan/base/sync/fork_gate.h"

#include <array>

#include "tensan/base/assert.h"
#include "tensan/base/system/clock.h"

namespace tensan::internal {

uint32_t& ForkGate::own_state() const {
  constinit thread_local std::array<uint32_t, kLockRankCount> by_rank = {};
  return by_rank[static_cast<size_t>(rank_)];
}

// The forking thread may pass, because other libraries' fork handlers run while the gate is closed.
ForkGate::Pass::Pass(ForkGate& gate) noexcept : gate_(gate) {
  uint32_t& own = gate_.own_state();
  uint32_t state = gate_.state_.load(std::memory_order_relaxed);
  while (true) {
    if (state >= kCloser && own == 0) {
      pause_briefly();
      state = gate_.state_.load(std::memory_order_relaxed);
    } else if (gate_.state_.compare_exchange(state, state + 1, std::memory_order_relaxed)) {
      break;
    }
  }
  ++own;
  std::atomic_thread_fence(std::memory_order_acquire);
}

ForkGate::Pass::~Pass() {
  std::atomic_thread_fence(std::memory_order_release);
  --gate_.own_state();
  gate_.state_.fetch_sub(1, std::memory_order_relaxed);
}

void ForkGate::close(std::optional<double> patience_seconds) noexcept {
  const uint32_t own_passes = own_state() % kCloser;
  own_state() += kCloser;
  state_.fetch_add(kCloser, std::memory_order_relaxed);
  std::optional<Deadline> deadline;
  while (state_.load(std::memory_order_relaxed) % kCloser != own_passes) {
    if (patience_seconds && !deadline) deadline.emplace(*patience_seconds);
    if (deadline && deadline->passed()) break;
    pause_briefly();
  }
  std::atomic_thread_fence(std::memory_order_acquire);
}

void ForkGate::open() noexcept {
  TENSAN_DCHECK(own_state() >= kCloser);
  std::atomic_thread_fence(std::memory_order_release);
  state_.fetch_sub(kCloser, std::memory_order_relaxed);
  own_state() -= kCloser;
}

void ForkGate::open_in_child() noexcept {
  state_.store(own_state(), std::memory_order_relaxed);
  open();
}

}  // namespace tensan::internal
