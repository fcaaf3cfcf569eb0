// The library that `tensan run` puts into a program. docs/run.md says what it checks, and how.

#include <sys/auxv.h>

#include "tensan/checker/interpose/calls/loading.h"
#include "tensan/checker/interpose/calls/modules.h"
#include "tensan/checker/interpose/fork/fork.h"
#include "tensan/checker/interpose/heap/allocator.h"
#include "tensan/checker/interpose/heap/guard.h"
#include "tensan/checker/interpose/runtime/session.h"
#include "tensan/checker/interpose/signals/answers.h"
#include "tensan/checker/interpose/signals/faults.h"
#include "tensan/checker/interpose/waits/held_locks.h"

namespace tensan::checker {
namespace {

[[gnu::constructor]] void start(int argc, char** argv) {
  find_loader_error();
  start_session();
  const OwnWork own_work;
  if (argc > 1) join_as_script(argv[1]);
  start_heap_checks();
  start_watching_locks();
  prepare_loaded_modules();
  follow_forks();
  follow_sanitizer_heap();
  notice_module(
      Module(reinterpret_cast<void*>(getauxval(AT_ENTRY))));  // NOLINT(performance-no-int-to-ptr)
  const bool guards = checks.heap == HeapMode::kGuard && !has_sanitizer_heap();
  if (checks.crashes || guards) intercept_fatal_signals();
  if (guards) start_guarding();
  if (board() != nullptr) answer_launcher();
  announce_process();
}

}  // namespace
}  // namespace tensan::checker

// Turns off the check by which GCC's ASan refuses to start after a preloaded library. The launcher
// also sets this in ASAN_OPTIONS, for a program that defines this function itself. Both are needed,
// because a parent may replace that variable.
TENSAN_EXPORT const char* __asan_default_options() { return "verify_asan_link_order=0"; }
