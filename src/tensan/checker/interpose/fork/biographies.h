// Who started each thread, and in a forked child, what each lost thread was doing at the fork.
#pragma once

#include <optional>

#include "tensan/checker/interpose/runtime/stacks.h"

namespace tensan::checker {

struct Biography {
  Origin started_at;
  std::optional<internal::BlockedCall> call_at_fork;
  Origin lost_at;
};
using Biographies = PerThread<Biography, Part::kBiography>;

// Call the first just before a fork. Call the second in the child, before the other threads are
// marked as lost: their stacks and Python frames are still in its memory then.
void note_calls_before_fork();
void note_stacks_after_fork();

}  // namespace tensan::checker
