#include "tensan/checker/interpose/runtime/per_thread.h"

#include <pthread.h>
#include <unistd.h>

#include <climits>

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] void* __libc_stack_end;

namespace tensan::checker {
namespace {

constinit thread_local bool is_ending = false;

// The key whose destructor releases a thread's record. Other keys' destructors may still call BLAS
// or take locks, so ours re-arms itself until the last round. TSan has finished with the thread by
// then, so nothing here may call a function that TSan intercepts.
pthread_key_t exit_key();
void on_thread_exit(void* record) {
  constinit thread_local int round = 0;
  if (++round < PTHREAD_DESTRUCTOR_ITERATIONS) return void(pthread_setspecific(exit_key(), record));
  is_ending = true;
  own_thread_record = nullptr;
  for (void*& part : own_parts) static_cast<void* volatile&>(part) = nullptr;  // Not by memset.
  all_threads.release(*static_cast<ThreadRecord*>(record));
}

pthread_key_t exit_key() {
  constexpr pthread_key_t kNone = UINT_MAX;
  constinit static std::atomic<pthread_key_t> shared{kNone};
  pthread_key_t key = shared;
  if (pthread_key_t fresh = kNone;
      key == kNone && pthread_key_create(&fresh, on_thread_exit) == 0) {
    shared.compare_exchange_strong(key, fresh) ? void(key = fresh)
                                               : void(pthread_key_delete(fresh));
  }
  return key;
}

}  // namespace

ThreadRecord& reserve_thread_record() {
  ThreadRecord* const record = all_threads.reserve(own_memory);
  if (record == nullptr) fail_for_lack_of_memory();
  return *record;
}

void adopt_thread_record(ThreadRecord& record) {
  record.handle = pthread_self();
  record.id = gettid();
  own_thread_record = &record;
  pthread_setspecific(exit_key(), &record);
}

ThreadRecord* make_own_thread_record() {
  if (own_thread_record == nullptr && !is_ending) adopt_thread_record(reserve_thread_record());
  return own_thread_record;
}

// glibc keeps a thread's descriptor above its stack, except for the main thread's.
uintptr_t end_of_stack(uintptr_t stack_pointer, pthread_t thread) {
  return thread > stack_pointer ? thread : address_of(__libc_stack_end);
}

bool has_other_threads() {
  return all_threads.live_count() > (own_thread_record != nullptr ? 1 : 0);
}

void lose_other_threads(const CapturedStack* fork) {
  all_threads.lose_all_but(own_thread_record, fork);
  if (own_thread_record != nullptr) own_thread_record->id = gettid();
}

}  // namespace tensan::checker
