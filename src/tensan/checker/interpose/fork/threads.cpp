// Intercepts thread creation, to give each thread a record and a signal stack.

#include <pthread.h>
#include <threads.h>

#include "tensan/checker/interpose/fork/biographies.h"
#include "tensan/checker/interpose/fork/openmp.h"
#include "tensan/checker/interpose/runtime/per_thread.h"
#include "tensan/checker/interpose/runtime/sanitizers.h"
#include "tensan/checker/interpose/runtime/session.h"
#include "tensan/checker/interpose/runtime/signal_stacks.h"
#include "tensan/diag/crash/signal_stack.h"

namespace tensan::checker {
namespace {

struct ThreadStart {
  void* main;
  void* argument;
  internal::ThreadStack stack;
};
using Starts = PerThread<ThreadStart, Part::kStart>;

// Works out the new thread's stack size in the creating thread. Asking the C library from the new
// thread would allocate, and so reserve a 64 MiB heap for a thread that may never need one.
internal::ThreadStack planned_stack(const pthread_attr_t* attributes) {
  pthread_attr_t defaults;
  pthread_attr_init(&defaults);
  internal::ThreadStack stack = {.size_setting = "the size that the thread is created with"};
  pthread_attr_getstacksize(attributes != nullptr ? attributes : &defaults, &stack.size_bytes);
  pthread_attr_getguardsize(attributes != nullptr ? attributes : &defaults, &stack.guard_bytes);
  pthread_attr_destroy(&defaults);
  return stack;
}

void prepare_for_overflow(internal::ThreadStack stack) {
  const uintptr_t page = internal::page_bytes();
  if (internal::arch::kThreadIsAtTopOfStack)
    stack.low = (pthread_self() / page * page) + page - stack.size_bytes;
  internal::note_thread_stack(stack);
  add_signal_stack();
}

// Under a sanitizer, this runs before the sanitizer knows of the thread, and the sanitizer makes
// the signal stack. This frame must have no destructor to run, because pthread_exit unwinds through
// it with another unwinder.
template <class Result>
Result run_thread(void* argument) {
  auto& record = *static_cast<ThreadRecord*>(argument);
  adopt_thread_record(record);
  const ThreadStart& start = Starts::of(record);
  if (checks.crashes && !has_sanitizer_heap()) prepare_for_overflow(start.stack);
  return reinterpret_cast<Result (*)(void*)>(start.main)(start.argument);
}

// `create(main, argument)` returns 0 for success.
template <class Result, class Create>
int start_thread(const CallSite& site, const pthread_attr_t* attributes, Result (*main)(void*),
                 void* argument, const Create& create) {
  if (ThreadRecord* const own = make_own_thread_record()) Biographies::of(*own);
  ThreadRecord& record = reserve_thread_record();
  Starts::of(record) = {reinterpret_cast<void*>(main), argument, planned_stack(attributes)};
  Biographies::of(record) = {keep_origin(site), std::nullopt, {}};
  note_new_thread(record, site);
  const int status = create(run_thread<Result>, &record);
  if (status != 0) all_threads.release(record);
  return status;
}

}  // namespace
}  // namespace tensan::checker

TENSAN_EXPORT int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                                 void* (*main)(void*), void* argument) noexcept {
  return tensan::checker::start_thread(
      TENSAN_CALL_SITE(), attributes, main, argument, [&](auto wrapper, void* record) {
        return TENSAN_NEXT(pthread_create)(thread, attributes, wrapper, record);
      });
}

TENSAN_EXPORT int thrd_create(thrd_t* thread, thrd_start_t main, void* argument) {
  return tensan::checker::start_thread(TENSAN_CALL_SITE(), nullptr, main, argument,
                                       [&](auto wrapper, void* record) {
                                         return TENSAN_NEXT(thrd_create)(thread, wrapper, record);
                                       });
}
