#include "tensan/checker/interpose/waits/held_locks.h"

#include <algorithm>
#include <array>

#include "tensan/checker/core/elf.h"
#include "tensan/checker/interpose/runtime/session.h"

namespace tensan::checker {
namespace {

constinit std::atomic<bool> watches_locks{false};

// A place that two mutexes have wanted stands for every mutex that maps to it.
constinit std::array<std::atomic<const void*>, 1021> handed_over = {};
constexpr const void* kSeveral = &handed_over;

std::atomic<const void*>& place_among_handed_over(const void* mutex) {
  return handed_over[address_of(mutex) % handed_over.size()];
}

}  // namespace

// Another interceptor would see timed waits that the program never made.
void start_watching_locks() {
  constexpr std::array kPlaces = {
      place_in_next("pthread_mutex_lock"), place_in_next("pthread_mutex_trylock"),
      place_in_next("pthread_rwlock_rdlock"), place_in_next("pthread_rwlock_wrlock")};
  const auto is_glibcs = [](size_t place) { return is_c_library(Module(next_definition(place))); };
  if (watches_locks || !checks.hangs || !std::ranges::all_of(kPlaces, is_glibcs)) return;
  make_own_thread_record();
  watches_locks = true;
}

// Making a record may call malloc, which may be what is locking. So a thread without one goes
// unwatched.
[[gnu::noinline]] LockSites* begin_noting_locks() {
  return watches_locks.load(kRelaxed) && own_thread_record != nullptr ? AllLockSites::own()
                                                                      : nullptr;
}

std::optional<StackId> where_taken(const void* lock, pid_t thread) {
  for (const ThreadRecord* record = all_threads.first(); record != nullptr; record = record->next) {
    const LockSites* const sites = AllLockSites::find(*record);
    if (const auto stack = sites != nullptr ? sites->find(lock, thread) : std::nullopt)
      return stack;
  }
  return std::nullopt;
}

void note_handed_over(const void* mutex) {
  std::atomic<const void*>& place = place_among_handed_over(mutex);
  if (const void* held = nullptr; !place.compare_exchange_strong(held, mutex) && held != mutex)
    place = kSeveral;
}

bool was_handed_over(const void* mutex) {
  const void* const held = place_among_handed_over(mutex);
  return held == mutex || held == kSeveral;
}

}  // namespace tensan::checker
