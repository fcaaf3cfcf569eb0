// Checks of tensan's own invariants. Bad input from a user is an Error, never one of these.
#pragma once

#include "tensan/base/build.h"

// In a checked build, aborts with a message if `condition` is false. Other builds only compile it.
#define TENSAN_DCHECK(condition)                    \
  (!::tensan::internal::kChecked || bool(condition) \
       ? void()                                     \
       : ::tensan::internal::fail_assertion(#condition, __FILE__, __LINE__))

namespace tensan::internal {

// Async-signal-safe.
[[noreturn]] void fail_assertion(const char* condition, const char* file, int line) noexcept;

}  // namespace tensan::internal
