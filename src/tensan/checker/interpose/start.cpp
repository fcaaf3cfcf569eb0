// The library that `tensan run` puts into a program. docs/run.md says what it checks, and how.

#include <sys/auxv.h>

#include "tensan/checker/interpose/calls/loading.h"
#include "tensan/checker/interpose/calls/modules.h"
#include "tensan/checker/interpose/fork/fork.h"
#include "tensan/checker/interpose/heap/allocator.h"
#include "tensan/checker/interpose/runtime/session.h"
#include "tensan/checker/interpose/signals.h"

namespace tensan::checker {
namespace {

[[gnu::constructor]] void start(int argc, char** argv) {
  find_loader_error();
  start_session();
  const OwnWork own_work;
  if (argc > 1) join_as_script(argv[1]);
  prepare_loaded_modules();
  follow_forks();
  follow_sanitizer_heap();
  notice_module(
      Module(reinterpret_cast<void*>(getauxval(AT_ENTRY))));  // NOLINT(performance-no-int-to-ptr)
  if (checks.crashes) report_fatal_signals();
  if (board() != nullptr && board()->timeout_s > 0) answer_timeouts();
}

}  // namespace
}  // namespace tensan::checker

// Turns off the check by which GCC's ASan refuses to start after a preloaded library. The launcher
// also sets this in ASAN_OPTIONS, for a program that defines this function itself. Both are needed,
// because a parent may replace that variable.
TENSAN_EXPORT const char* __asan_default_options() { return "verify_asan_link_order=0"; }
