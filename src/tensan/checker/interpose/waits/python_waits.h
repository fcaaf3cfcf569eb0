// What a Python thread is waiting for. Python's locks record no owner, and its queues, futures and
// events all wait in the same way, so this goes by the thread's stacks.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string_view>

#include "tensan/checker/core/requests.h"
#include "tensan/checker/core/stack_store.h"

namespace tensan::checker {

struct PythonWait {
  enum class Kind : uint8_t { kOther, kLock, kThread, kItem, kEvent };

  Kind kind = Kind::kOther;
  Need need = Need::kNone;
  std::string_view what = {};  // It follows the word "waits".
  std::string_view cure = {};
};

struct Holdup {
  pid_t thread = 0;
  Origin origin = {};
  PythonWait wait = {};
};

// The wait that holds up the main thread: its own or, unless it may be idling, one of another
// thread's that says more. `own_call` is what the calling thread was in.
Holdup find_holdup(const std::optional<internal::BlockedCall>& own_call);

}  // namespace tensan::checker
