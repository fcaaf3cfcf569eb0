#pragma once

#include <cstdint>
#include <optional>

#include "tensan/base/sync/atomic.h"
#include "tensan/base/sync/rank.h"

namespace tensan::internal {

// Keeps fork() from happening while any thread is inside code that cannot survive it.
//
// Any number of threads pass at once. Unlike a read lock, passing orders nothing as far as TSan
// can tell, so it does not hide a race between two threads that both came through.
class ForkGate {
 public:
  // No two gates may have the same rank.
  constexpr explicit ForkGate(LockRank rank) : rank_(rank) {}

  LockRank rank() const { return rank_; }

  // Keeps fork() waiting while it exists. A thread that already holds a pass, or has closed the
  // gate itself, never blocks here.
  class Pass {
   public:
    explicit Pass(ForkGate& gate) noexcept;
    ~Pass();
    Pass(const Pass&) = delete;
    Pass& operator=(const Pass&) = delete;

   private:
    ForkGate& gate_;
  };

  // Stops other threads from entering, and waits for those inside to leave, for at most
  // `patience_seconds`. Several threads may close the gate at once.
  void close(std::optional<double> patience_seconds = std::nullopt) noexcept;
  void open() noexcept;
  void open_in_child() noexcept;  // Also forgets the other threads.

 private:
  // This thread's part of `state_`.
  uint32_t& own_state() const;

  static constexpr uint32_t kCloser = uint32_t{1} << 20;

  const LockRank rank_;
  // kCloser for each thread that has closed the gate, plus 1 for each pass.
  Atomic<uint32_t> state_{0};
};

}  // namespace tensan::internal
