#pragma once

#include <atomic>
#include <cstdint>

#include "tensan/diag/fork.h"

namespace tensan::internal {

// Keeps fork() from happening while any thread is inside code that cannot survive it.
//
// Any number of threads pass at once. Unlike a read lock, passing orders nothing as far as TSan
// can tell, so it does not hide a race between two threads that both came through.
class ForkGate {
 public:
  // Holds the gate open. A thread must not hold two passes for one gate.
  class Pass {
   public:
    explicit Pass(ForkGate& gate) noexcept;
    ~Pass();
    Pass(const Pass&) = delete;
    Pass& operator=(const Pass&) = delete;

   private:
    ForkGate& gate_;
  };

  // Stops other threads from entering, and waits for those inside.
  void close() noexcept;
  void open() noexcept;

 private:
  static constexpr uint32_t kClosed = uint32_t{1} << 31;
  std::atomic<uint32_t> state_{0};  // kClosed, plus the number of passes.
};

// Keeps `kGate` closed across every fork.
template <ForkGate& kGate>
ForkRegistration close_across_fork(ForkStage stage) noexcept {
  constexpr auto kOpen = [] { kGate.open(); };
  return {stage, {.prepare = [] { kGate.close(); }, .parent = kOpen, .child = kOpen}};
}

}  // namespace tensan::internal
