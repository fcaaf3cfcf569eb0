#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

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

  // Holds the gate open. A thread that holds a pass, or has closed the gate, gets another at once.
  class Pass {
   public:
    explicit Pass(ForkGate& gate) noexcept;
    ~Pass();
    Pass(const Pass&) = delete;
    Pass& operator=(const Pass&) = delete;

   private:
    ForkGate& gate_;
  };

  // Stops other threads from entering, and waits for those inside. Several may close it at once.
  void close(std::optional<double> patience_seconds = std::nullopt) noexcept;
  void open() noexcept;
  void open_in_child() noexcept;  // Also forgets the other threads.

 private:
  // This thread's part of `state_`.
  uint32_t& own_state() const;

  static constexpr uint32_t kCloser = uint32_t{1} << 20;

  const LockRank rank_;
  std::atomic<uint32_t> state_{0};  // kCloser for each thread that has closed it, plus the passes.
};

}  // namespace tensan::internal
