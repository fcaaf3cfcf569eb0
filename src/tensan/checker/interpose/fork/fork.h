// Follows the process across fork().
#pragma once

#include <sys/types.h>

#include "tensan/checker/interpose/runtime/stacks.h"

// What pthread_atfork calls.
TENSAN_EXPORT int __register_atfork(  // NOLINT(readability-identifier-naming)
    void (*prepare)(), void (*parent)(), void (*child)(), void* module) noexcept;

namespace tensan::checker {

// Registers our fork handlers so that they run last before a fork, and first after it. For that, it
// is called before any other handler is registered.
void follow_forks();

// Whether this thread is in fork(), where only the fork handlers run the program's code.
bool is_in_fork();
bool is_in_fork_with_other_threads();

// Where this thread is forking, or null.
const CapturedStack* fork_under_way();

// What a child knows of the fork that made it. If that fork left threads behind, a later fork that
// leaves none does not replace the record.
struct Inheritance {
  const CapturedStack* fork = nullptr;  // Null in a process that was not forked.
  bool has_lost_threads = false;
};
inline constinit Inheritance inheritance;

// The signals for which this process has itself installed a handler. Bit N - 1 is signal N.
inline constinit std::atomic<uint64_t> handlers_set_since_fork{0};

// Whether the thread that survived the fork had this ID in an ancestor process.
bool was_survivors_id(pid_t thread);

}  // namespace tensan::checker
