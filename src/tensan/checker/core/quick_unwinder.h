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
  // Stores return addresses, starting with the site's own. Returns how many. The site must be on
  // the calling thread's stack.
  size_t unwind(const CallSite& site, std::span<void*> addresses);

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
