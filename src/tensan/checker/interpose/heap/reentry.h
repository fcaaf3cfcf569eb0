// Notices when a thread enters the allocator while it is already inside. Either the allocator
// builds one of its functions from another, or a signal handler is at fault.
#pragma once

#include <atomic>
#include <cstdint>

#include "tensan/checker/core/call_site.h"

namespace tensan::checker {

// The stack pointer of the allocator's caller, or 0 outside the allocator.
inline constinit thread_local uintptr_t allocator_entered_at = 0;

inline void enter_allocator(const CallSite& site) {
  allocator_entered_at = site.stack_pointer;
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

inline void leave_allocator() {
  std::atomic_signal_fence(std::memory_order_seq_cst);
  allocator_entered_at = 0;
}

class InAllocator {
 public:
  explicit InAllocator(const CallSite& site) { enter_allocator(site); }
  InAllocator(const InAllocator&) = delete;
  InAllocator& operator=(const InAllocator&) = delete;
  ~InAllocator() { leave_allocator(); }
};

bool examine_reentry(const CallSite& site);

// Whether the call from `site` is inside another. It then must not use the thread's own state.
// A signal handler's call is reported.
inline bool is_nested(const CallSite& site) {
  return allocator_entered_at != 0 && examine_reentry(site);
}

}  // namespace tensan::checker
