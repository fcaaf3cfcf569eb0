// Follows the process across fork().
#pragma once

#include <sys/types.h>

#include "tensan/checker/interpose/runtime/stacks.h"

// What pthread_atfork calls.
TENSAN_EXPORT int __register_atfork(  // NOLINT(readability-identifier-naming)
    void (*prepare)(), void (*parent)(), void (*child)(), void* module) noexcept;

namespace tensan::checker {

// Puts our handlers innermost: last before the fork, and first after it. It is called before any
// other handler is registered.
void follow_forks();

// Whether this thread is in fork(), where only the fork handlers run the program's code.
bool is_in_fork();
bool is_in_fork_with_other_threads();

// Where this thread is forking, or null.
const Origin* fork_under_way();

// What a child knows of the fork that made it. A later fork that leaves no thread behind keeps it.
struct Inheritance {
  const Origin* fork = nullptr;  // Null in a process that was not forked.
  bool has_lost_threads = false;
};
inline constinit Inheritance inheritance;

// Whether the thread that forked had this ID in an ancestor.
bool was_survivors_id(pid_t thread);

}  // namespace tensan::checker
