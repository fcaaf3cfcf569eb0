// Sees each thread start.

#include <pthread.h>
#include <threads.h>

#include "tensan/diag/crash/signal_stack.h"
#include "tensan/preload/fork/openmp.h"
#include "tensan/preload/support/per_thread.h"
#include "tensan/preload/support/sanitizers.h"
#include "tensan/preload/support/session.h"

namespace tensan::preload {
namespace {

struct Start {
  void* main;
  void* argument;
};
using Starts = PerThread<Start, Part::kStart>;

// Under a sanitizer this runs before that knows of the thread, and it makes the signal stack
// itself. It must have no destructor to run, as pthread_exit unwinds through it with another
// unwinder.
template <class Result>
Result run_thread(void* argument) {
  auto& record = *static_cast<ThreadRecord*>(argument);
  adopt_thread_record(record);
  if (checks.crashes && !has_sanitizer_heap())
    internal::prepare_thread("the size that the thread is created with");
  const Start& start = Starts::of(record);
  return reinterpret_cast<Result (*)(void*)>(start.main)(start.argument);
}

// `create(main, argument)` returns 0 for success.
template <class Result, class Create>
int start_thread(const Frame* frame, Result (*main)(void*), void* argument, const Create& create) {
  make_own_thread_record();
  ThreadRecord& record = reserve_thread_record();
  Starts::of(record) = {reinterpret_cast<void*>(main), argument};
  note_new_thread(record, frame);
  const int status = create(run_thread<Result>, &record);
  if (status != 0) release_thread_record(record);
  return status;
}

}  // namespace
}  // namespace tensan::preload

TENSAN_EXPORT int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                                 void* (*main)(void*), void* argument) noexcept {
  return tensan::preload::start_thread(
      TENSAN_FRAME(), main, argument, [&](auto wrapper, void* record) {
        return TENSAN_NEXT(pthread_create)(thread, attributes, wrapper, record);
      });
}

TENSAN_EXPORT int thrd_create(thrd_t* thread, thrd_start_t main, void* argument) {
  return tensan::preload::start_thread(TENSAN_FRAME(), main, argument,
                                       [&](auto wrapper, void* record) {
                                         return TENSAN_NEXT(thrd_create)(thread, wrapper, record);
                                       });
}
