#include "tensan/checker/interpose/fork/orphaned_locks.h"

#include <fmt/format.h>

#include <cerrno>
#include <ctime>

#include "tensan/checker/interpose/fork/glibc_locks.h"
#include "tensan/checker/interpose/runtime/python.h"

namespace tensan::checker {
namespace {

// Where the child has other threads, a lock must seem orphaned this many times in a row, a
// tenth of a second apart. One of those threads may be about to record itself as the owner, or
// to reset the lock.
constexpr int kPatience = 5;

timespec soon() {
  constexpr long kSecond = 1000000000;
  timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  time.tv_nsec += has_other_threads() ? kSecond / 10 : 0;
  return {time.tv_sec + (time.tv_nsec / kSecond), time.tv_nsec % kSecond};
}

bool is_lost_thread(pid_t thread) { return all_threads.find_lost(thread) != nullptr; }

std::string cure(bool was_own) {
  if (was_own) {
    return "this kind of lock knows its owner by an ID that the fork has changed, so the child "
           "cannot "
           "unlock it; initialise it again in the child's fork handler";
  }
  if (is_in_python())
    return "start workers with multiprocessing's 'spawn' or 'forkserver' method, or fork before "
           "starting threads";
  return "take the lock in a pthread_atfork handler and release it on both sides, or fork before "
         "starting threads, or only exec in the child";
}

// Unless the finding is suppressed, ends the child whatever halt_on_error says: it could only hang.
void report_orphan(std::string_view kind, const void* lock, pid_t owner) {
  const OwnWork own_work;
  const bool was_own = was_survivors_id(owner);
  const ThreadRecord* const lost = all_threads.find_lost(owner);
  const CapturedStack* const fork =
      lost != nullptr && lost->lost_at != nullptr ? lost->lost_at : inheritance.fork;
  std::string holder = owner == 0 ? "a thread" : fmt::format("thread {}", owner);
  holder += was_own ? " held at the fork, under the ID that it had in the parent"
                    : " held at the fork, and that thread stayed in the parent";
  const bool counts = report_here(
      {.kind = internal::kLockHeldAtFork,
       .message = fmt::format("a forked child would wait for ever for the {} at {}, which {}", kind,
                              lock, holder),
       .stacks = fork->labelled("forked here"),
       .hint = cure(was_own)});
  if (counts) internal::halt();
}

// Makes timed attempts at the lock while `is_orphaned`, and reports if it stays so. Returns an
// attempt's status, or EBUSY if the caller is to wait as usual.
template <class Wait, class IsOrphaned, class Report>
int wait_while_orphaned(const Wait& wait_until, const IsOrphaned& is_orphaned,
                        const Report& report) {
  for (int round = 0; round < kPatience; ++round) {
    if (!is_orphaned()) return EBUSY;
    if (const int status = wait_until(soon()); status != ETIMEDOUT) return status;
  }
  if (is_orphaned()) report();
  return EBUSY;
}

// The ID of a thread that holds the lock, among the lost threads or among the live ones, or 0.
pid_t holder_among(const void* lock, bool lost_threads) {
  for (const ThreadRecord* record = all_threads.first(); record != nullptr; record = record->next) {
    const LockHolds* const holds =
        record->id != 0 && record->is_lost == lost_threads ? AllHolds::find(*record) : nullptr;
    if (holds != nullptr && holds->has(lock)) return record->id;
  }
  return 0;
}

bool is_held_by(const void* lock, bool lost_threads) {
  return holder_among(lock, lost_threads) != 0;
}

}  // namespace

[[gnu::noinline]] int lock_in_child(pthread_mutex_t* mutex) {
  constexpr int kType = 3;
  constexpr int kRobustOrShared = 16 | 128;
  const int kind = peek(mutex->__data.__kind);
  if ((kind & kRobustOrShared) != 0) return EBUSY;
  const bool checks_owner =
      (kind & kType) == PTHREAD_MUTEX_RECURSIVE || (kind & kType) == PTHREAD_MUTEX_ERRORCHECK;
  const auto owner = [&] { return owner_of(*mutex); };
  return wait_while_orphaned(
      [&](const timespec& time) {
        return TENSAN_NEXT(pthread_mutex_clocklock)(mutex, CLOCK_MONOTONIC, &time);
      },
      [&] {
        // The fork may have come between taking the lock and recording its owner.
        const pid_t thread = owner();
        return thread == 0 ? inheritance.has_lost_threads
                           : is_lost_thread(thread) || (checks_owner && was_survivors_id(thread));
      },
      [&] { report_orphan("mutex", mutex, owner()); });
}

[[gnu::noinline]] int lock_in_child(pthread_rwlock_t* lock, TimedLock wait_until) {
  const auto writer = [&] { return writer_of(*lock); };
  const auto is_orphaned = [&] {
    if (was_survivors_id(writer())) return !has_other_threads();
    return is_lost_thread(writer()) ||
           (is_held_by(lock, /*lost_threads=*/true) && !is_held_by(lock, /*lost_threads=*/false));
  };
  const auto wait = [&](const timespec& time) { return wait_until(lock, CLOCK_MONOTONIC, &time); };
  if (peek(lock->__data.__shared) != 0) return EBUSY;
  // While live readers share the lock with a lost one, it does not look orphaned yet. Keep waiting.
  while (is_held_by(lock, /*lost_threads=*/true) && !is_orphaned() && has_other_threads()) {
    if (const int status = wait(soon()); status != ETIMEDOUT) return status;
  }
  return wait_while_orphaned(wait, is_orphaned, [&] {
    report_orphan("read-write lock", lock,
                  writer() != 0 ? writer() : holder_among(lock, /*lost_threads=*/true));
  });
}

}  // namespace tensan::checker
