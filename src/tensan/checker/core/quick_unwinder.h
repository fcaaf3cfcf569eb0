#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include "tensan/checker/core/call_site.h"

namespace tensan::checker {

// An unwinder that is cheap enough for every malloc, and that takes no lock. It caches the
// rules that libgcc reads from the unwind tables, and stops at a frame that has no rule or
// an unusual one.
class QuickUnwinder {
 public:
  // Stores return addresses, starting with the site's own. Returns how many. Nothing is read at or
  // above `stack_end`.
  size_t unwind(const CallSite& site, std::span<void*> addresses,
                uintptr_t stack_end = UINTPTR_MAX);

  // Moves the site on to its function's caller. Returns where on the stack the new return address
  // is, or 0 if the walk ends here.
  uintptr_t step(CallSite& site, uintptr_t stack_end = UINTPTR_MAX);

  // Call it when code has been unloaded.
  void forget_rules();

 private:
  static constexpr int kIndexBits = 15;

  struct Rule;
  static Rule read_rule(void* return_address);
  Rule rule_for(void* return_address);

  std::array<std::atomic<uint64_t>, size_t{1} << kIndexBits> rules_ = {};
};

}  // namespace tensan::checker
