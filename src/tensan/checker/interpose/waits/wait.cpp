#include "tensan/checker/interpose/waits/wait.h"

#include <unwind.h>

#include "tensan/base/system/clock.h"
#include "tensan/checker/interpose/fork/glibc_locks.h"
#include "tensan/checker/interpose/runtime/careful_reads.h"

namespace tensan::checker {
namespace {

struct PublishedWait {
  std::atomic<bool> is_set;
  Wait wait;
};
using PublishedWaits = PerThread<PublishedWait, Part::kWait>;

template <class Matches>
const ThreadRecord* find_thread(const Matches& matches) {
  for (const ThreadRecord* record = all_threads.first(); record != nullptr; record = record->next) {
    if (record->is_live() && record->id > 0 && matches(*record)) return record;
  }
  return nullptr;
}

// A signal handler may have jumped out of a published wait, so it counts only if the thread is
// asleep on that very lock.
std::optional<Wait> published_wait_in(pid_t thread, uintptr_t futex) {
  const ThreadRecord* const record = all_threads.find_live(thread);
  const PublishedWait* const published =
      record != nullptr ? PublishedWaits::find(*record) : nullptr;
  if (published == nullptr || !published->is_set) return std::nullopt;
  const Wait wait = published->wait;
  const size_t size_bytes = wait.kind == Wait::Kind::kMutex ? 1 : sizeof(pthread_rwlock_t);
  const bool is_current = wait.thread == thread && futex - address_of(wait.object) < size_bytes;
  return is_current ? std::optional(wait) : std::nullopt;
}

// The C library takes some locks without our seeing it, such as the loader's. All that we have is
// the address, so the kind is told by whether an owner is where that kind keeps it.
Wait::Kind kind_of_lock(uintptr_t futex) {
  constexpr int kLastPlainKind = PTHREAD_MUTEX_ADAPTIVE_NP;
  constexpr int kNoElision = 512;
  Wait::Kind kind = Wait::Kind::kInternalLock;
  if (futex % alignof(pthread_mutex_t) != 0 || !can_recover_from_reads()) return kind;
  try_reading([&] {
    const auto& stream = *pointer_to<const StreamLock>(futex);
    if (thread_with_handle(peek(stream.owner)) != nullptr) kind = Wait::Kind::kStream;
    const auto& mutex = *pointer_to<const pthread_mutex_t>(futex);
    const int type = peek(mutex.__data.__kind) & ~kNoElision;
    if (owner_of(mutex) > 0 && all_threads.find_live(owner_of(mutex)) != nullptr &&
        peek(mutex.__data.__nusers) > 0 && type >= 0 && type <= kLastPlainKind) {
      kind = Wait::Kind::kMutex;
    }
  });
  return kind;
}

// Anyone else's futex could have the same value as a lock that is held, as a std::latch of 2 does.
bool is_c_librarys_own(const internal::BlockedCall& call) {
  void* const instruction = pointer_to(call.instruction_pointer);
  const Module module(instruction);
  return is_c_library(module) &&
         _Unwind_FindEnclosingFunction(instruction) != module.find("syscall");
}

// pthread_join waits on a field near the start of the other thread's descriptor.
const ThreadRecord* thread_joined_at(uintptr_t futex) {
  constexpr uintptr_t kMostOffsetBytes = 1600;
  return find_thread(
      [&](const ThreadRecord& record) { return futex - record.handle < kMostOffsetBytes; });
}

}  // namespace

Origin Wait::origin() const {
  const ThreadRecord* const record = all_threads.find_live(thread);
  return known_origin.native != 0 || record == nullptr ? known_origin
                                                       : keep_origin_of(*record, call);
}

void publish_wait(const Wait& wait) {
  PublishedWait* const own = PublishedWaits::own();
  if (own == nullptr) return;
  own->is_set = false;
  own->wait = wait;
  own->is_set = true;
}

void withdraw_wait() {
  if (PublishedWait* const own = PublishedWaits::own_if_used()) own->is_set = false;
}

std::optional<Wait> wait_in(pid_t thread, const internal::BlockedCall& call) {
  if (!call.is_futex_wait()) return std::nullopt;
  Wait wait = {.thread = thread, .object = pointer_to(call.futex())};
  if (const std::optional<Wait> published = published_wait_in(thread, call.futex())) {
    wait = *published;
  } else if (call.has_timeout()) {
    if (!interpreter_lock().contains(call.futex())) return std::nullopt;
    wait.kind = Wait::Kind::kInterpreterLock;
  } else if (call.is_for_lock() && is_c_librarys_own(call)) {
    wait.kind = kind_of_lock(call.futex());
  } else if (const ThreadRecord* const joined = thread_joined_at(call.futex())) {
    wait.kind = Wait::Kind::kThreadEnd;
    wait.object = joined;
  }
  wait.call = call;
  return wait;
}

// A thread in a series of timed waits is awake for a moment between them.
std::optional<Wait> wait_of(pid_t thread) {
  constexpr int kLooks = 3;
  for (int look = 0; look < kLooks; ++look, internal::pause_briefly()) {
    if (const auto call = internal::BlockedCall::of(thread)) return wait_in(thread, *call);
  }
  return std::nullopt;
}

const ThreadRecord* thread_with_handle(pthread_t handle) {
  return find_thread([&](const ThreadRecord& record) { return record.handle == handle; });
}

}  // namespace tensan::checker
