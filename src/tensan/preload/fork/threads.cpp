// Sees each thread start.

#include <pthread.h>

#include "tensan/diag/crash/signal_stack.h"
#include "tensan/preload/fork/openmp.h"
#include "tensan/preload/support/per_thread.h"
#include "tensan/preload/support/sanitizers.h"
#include "tensan/preload/support/session.h"

namespace tensan::preload {
namespace {

struct Start {
  void* (*main)(void*);
  void* argument;
};
using Starts = PerThread<Start, Part::kStart>;

// Under a sanitizer this runs before that knows of the thread, and it makes the signal stack
// itself. It must have no destructor to run, as pthread_exit unwinds through it with another
// unwinder.
void* run_thread(void* argument) {
  auto& record = *static_cast<ThreadRecord*>(argument);
  adopt_thread_record(record);
  if (checks.crashes && !has_sanitizer_heap())
    internal::prepare_thread("the size that the thread is created with");
  const Start& start = Starts::of(record);
  return start.main(start.argument);
}

}  // namespace
}  // namespace tensan::preload

TENSAN_EXPORT int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                                 void* (*main)(void*), void* argument) noexcept {
  using namespace tensan::preload;
  make_own_thread_record();
  ThreadRecord& record = reserve_thread_record();
  Starts::of(record) = {main, argument};
  note_new_thread(record, TENSAN_FRAME());
  const int status = TENSAN_NEXT(pthread_create)(thread, attributes, run_thread, &record);
  if (status != 0) release_thread_record(record);
  return status;
}
