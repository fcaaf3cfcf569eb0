#include "tensan/preload/support/per_thread.h"

#include <pthread.h>
#include <unistd.h>

#include <climits>

namespace tensan::preload {
namespace {

constinit std::atomic<ThreadRecord*> records{nullptr};
constinit std::atomic<int> live_threads{0};
constinit thread_local bool is_ending = false;

// Other keys' destructors may still call BLAS or take locks, so this one waits for the last round.
// TSan has gone by then, which is why nothing here calls what it intercepts.
pthread_key_t exit_key();
void on_thread_exit(void* record) {
  constinit thread_local int round = 0;
  if (++round < PTHREAD_DESTRUCTOR_ITERATIONS) return void(pthread_setspecific(exit_key(), record));
  is_ending = true;
  own_thread_record = nullptr;
  release_thread_record(*static_cast<ThreadRecord*>(record));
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

ThreadRecord* first_thread_record() { return records.load(std::memory_order_acquire); }

ThreadRecord& reserve_thread_record() {
  ++live_threads;
  for (ThreadRecord* record = first_thread_record(); record != nullptr; record = record->next) {
    pid_t free = 0;
    if (record->id == 0 && record->id.compare_exchange_strong(free, -1)) return *record;
  }
  auto& record = *new (allocate_for_good(sizeof(ThreadRecord))) ThreadRecord;
  record.id = -1;
  record.next = records;
  while (!records.compare_exchange_weak(record.next, &record)) {
  }
  return record;
}

void adopt_thread_record(ThreadRecord& record) {
  record.id = gettid();
  own_thread_record = &record;
  pthread_setspecific(exit_key(), &record);
}

void release_thread_record(ThreadRecord& record) {
  record.id = 0;
  --live_threads;
}

ThreadRecord* make_own_thread_record() {
  if (own_thread_record == nullptr && !is_ending) adopt_thread_record(reserve_thread_record());
  return own_thread_record;
}

bool has_other_threads() {
  return live_threads.load(std::memory_order_relaxed) > (own_thread_record != nullptr ? 1 : 0);
}

void lose_other_threads(const Origin* fork) {
  for (ThreadRecord* record = first_thread_record(); record != nullptr; record = record->next) {
    if (record == own_thread_record || !record->is_live()) continue;
    record->is_lost = true;
    record->lost_at = fork;
  }
  live_threads = own_thread_record != nullptr ? 1 : 0;
  if (own_thread_record != nullptr) own_thread_record->id = gettid();
}

}  // namespace tensan::preload
