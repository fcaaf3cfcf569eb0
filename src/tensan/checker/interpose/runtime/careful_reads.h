// Reads memory that another thread may free or unmap at any moment.
#pragma once

#include <ucontext.h>

#include <atomic>
#include <csetjmp>

namespace tensan::checker {

inline constinit thread_local jmp_buf* read_recovery = nullptr;

// Set once the checker handles faults.
inline constinit std::atomic<bool> handles_faults{false};

// Whether try_reading would survive a fault now. It makes a system call.
bool can_recover_from_reads();

// Calls `read`, and returns false if it faults. It must take no lock, and have nothing to destroy.
// If the checker has no handler for faults, as with `--skip crashes`, a fault is the program's.
template <class Read>
[[gnu::noinline]] bool try_reading(const Read& read) {
  jmp_buf recovery;
  jmp_buf* const outer = read_recovery;
  if (_setjmp(recovery) != 0) {
    read_recovery = outer;
    return false;
  }
  read_recovery = &recovery;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  read();
  std::atomic_signal_fence(std::memory_order_seq_cst);
  read_recovery = outer;
  return true;
}

// For a fault's handler. It does not return if the fault is in try_reading.
void recover_from_read(const ucontext_t& context);

}  // namespace tensan::checker
