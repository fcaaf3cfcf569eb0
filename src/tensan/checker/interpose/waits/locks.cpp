// Intercepts mutexes and read-write locks, for the lock-held-at-fork and deadlock checks.

#include <pthread.h>
#include <threads.h>

#include <cerrno>

#include "tensan/checker/interpose/blas/activity.h"
#include "tensan/checker/interpose/fork/glibc_locks.h"
#include "tensan/checker/interpose/fork/orphaned_locks.h"
#include "tensan/checker/interpose/runtime/constructors.h"
#include "tensan/checker/interpose/waits/held_locks.h"
#include "tensan/checker/interpose/waits/long_waits.h"

namespace tensan::checker {
namespace {

// Enough to get through std::unique_lock in an unoptimised build.
constexpr size_t kLockSiteFrames = 5;

// Python and BLAS take their own mutexes all the time, and hold them only for a moment.
[[gnu::always_inline]] inline StackId stack_for_lock(const CallSite& site) {
  if (is_in_interpreter(site.return_address)) return 0;
  return is_in_blas_call() || is_in_constructors(site) ? keep_caller(site)
                                                       : keep_stack(site, kLockSiteFrames);
}

// Runs `take`, and notes the site if that returns 0.
template <class Take>
[[gnu::always_inline]] inline int take_and_note(const CallSite& site, const void* lock,
                                                const Take& take) {
  LockSites* const sites = own_lock_sites();
  if (sites == nullptr) return take();
  const StackId stack = stack_for_lock(site);
  const int status = take();
  if (status == 0) sites->add(lock, own_thread_record->id.load(kRelaxed), stack);
  return status;
}

// Robust, shared and priority-aware mutexes are left alone.
bool is_plain(const pthread_mutex_t& mutex) {
  constexpr int kOtherKinds = 16 | 32 | 64 | 128;
  return (peek(mutex.__data.__kind) & kOtherKinds) == 0;
}

// For a mutex that seems to be taken. Returns EBUSY if the caller is to wait as usual.
[[gnu::noinline]] int wait_for_mutex(CallSite site, pthread_mutex_t* mutex) {
  if (const int status = may_be_orphaned() ? lock_in_child(mutex) : EBUSY; status != EBUSY)
    return status;
  if (own_lock_sites() == nullptr || !is_plain(*mutex)) return EBUSY;
  if (TENSAN_NEXT(pthread_mutex_trylock)(mutex) == 0) return 0;
  return wait_watchfully(site, Wait::Kind::kMutex, mutex, [](void* lock, const timespec& time) {
    return TENSAN_NEXT(pthread_mutex_clocklock)(static_cast<pthread_mutex_t*>(lock),
                                                CLOCK_MONOTONIC, &time);
  });
}

// `lock` is the next definition of the program's call, which returns 0 for success.
template <class Lock>
[[gnu::always_inline]] inline int lock_mutex(const CallSite& site, pthread_mutex_t* mutex,
                                             const Lock& lock) {
  return take_and_note(site, mutex, [&] {
    if (!is_taken(*mutex)) [[likely]]
      return lock();
    const int status = wait_for_mutex(site, mutex) == 0 ? 0 : lock();
    withdraw_wait();
    return status;
  });
}

[[gnu::noinline]] void note_unlock_without_site(const pthread_mutex_t& mutex) {
  const pid_t owner = owner_of(mutex);
  if (owner != 0 && owner != own_thread_record->id && !was_survivors_id(owner))
    note_handed_over(&mutex);
}

inline void before_unlock(const pthread_mutex_t& mutex) {
  LockSites* const sites = own_lock_sites();
  if (sites != nullptr && !sites->remove(&mutex)) note_unlock_without_site(mutex);
}

template <class Take>
[[gnu::always_inline]] inline int hold(const CallSite& site, pthread_rwlock_t* lock,
                                       const Take& take) {
  if (LockHolds* const holds = AllHolds::own()) holds->add(lock);
  const int status = take_and_note(site, lock, take);
  if (LockHolds* const holds = AllHolds::own_if_used(); holds != nullptr && status != 0)
    holds->remove(lock);
  return status;
}

template <Wait::Kind kKind>
struct Access {
  static constexpr bool kReads = kKind == Wait::Kind::kReading;

  static int wait(pthread_rwlock_t* lock) {
    return (kReads ? TENSAN_NEXT(pthread_rwlock_rdlock) : TENSAN_NEXT(pthread_rwlock_wrlock))(lock);
  }
  static int attempt(pthread_rwlock_t* lock) {
    return (kReads ? TENSAN_NEXT(pthread_rwlock_tryrdlock)
                   : TENSAN_NEXT(pthread_rwlock_trywrlock))(lock);
  }
  static TimedLock timed() {
    return kReads ? TENSAN_NEXT(pthread_rwlock_clockrdlock)
                  : TENSAN_NEXT(pthread_rwlock_clockwrlock);
  }
  static int wait_until(void* lock, const timespec& time) {
    return timed()(static_cast<pthread_rwlock_t*>(lock), CLOCK_MONOTONIC, &time);
  }
};

// A lock that prefers writers is left alone: a writer that timed out would let readers pass it.
bool is_plain(const pthread_rwlock_t& lock) {
  return peek(lock.__data.__shared) == 0 &&
         peek(lock.__data.__flags) != PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP;
}

template <Wait::Kind kKind>
[[gnu::always_inline]] inline int lock_for(const CallSite& site, pthread_rwlock_t* lock) {
  using Way = Access<kKind>;
  if (may_be_orphaned() && peek(lock->__data.__readers) != 0) {
    if (const int status = lock_in_child(lock, Way::timed()); status != EBUSY)
      return hold(site, lock, [&] { return status; });
  }
  return hold(site, lock, [&] {
    if (own_lock_sites() == nullptr || !is_plain(*lock)) return Way::wait(lock);
    int status = Way::attempt(lock);
    if (status == EBUSY) status = wait_watchfully(site, kKind, lock, Way::wait_until);
    if (status != EBUSY) return status;
    status = Way::wait(lock);
    withdraw_wait();
    return status;
  });
}

}  // namespace
}  // namespace tensan::checker

using namespace tensan::checker;

TENSAN_EXPORT int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  return lock_mutex(TENSAN_CALL_SITE(), mutex,
                    [&] { return TENSAN_NEXT(pthread_mutex_lock)(mutex); });
}

TENSAN_EXPORT int pthread_mutex_unlock(pthread_mutex_t* mutex) noexcept {
  before_unlock(*mutex);
  return TENSAN_NEXT(pthread_mutex_unlock)(mutex);
}

static_assert(thrd_success == 0);

TENSAN_EXPORT int mtx_lock(mtx_t* mutex) {
  return lock_mutex(TENSAN_CALL_SITE(), reinterpret_cast<pthread_mutex_t*>(mutex),
                    [&] { return TENSAN_NEXT(mtx_lock)(mutex); });
}

TENSAN_EXPORT int mtx_unlock(mtx_t* mutex) {
  before_unlock(*reinterpret_cast<pthread_mutex_t*>(mutex));
  return TENSAN_NEXT(mtx_unlock)(mutex);
}

TENSAN_EXPORT int pthread_rwlock_rdlock(pthread_rwlock_t* lock) noexcept {
  return lock_for<Wait::Kind::kReading>(TENSAN_CALL_SITE(), lock);
}

TENSAN_EXPORT int pthread_rwlock_wrlock(pthread_rwlock_t* lock) noexcept {
  return lock_for<Wait::Kind::kWriting>(TENSAN_CALL_SITE(), lock);
}

TENSAN_EXPORT int pthread_rwlock_unlock(pthread_rwlock_t* lock) noexcept {
  const int status = TENSAN_NEXT(pthread_rwlock_unlock)(lock);
  if (LockHolds* const holds = AllHolds::own_if_used()) holds->remove(lock);
  if (LockSites* const sites = own_lock_sites()) sites->remove(lock);
  return status;
}

// These cannot block for ever, so they only record the hold.
#define TENSAN_RECORD(record, function, parameters, ...)                                         \
  TENSAN_EXPORT int function parameters noexcept {                                               \
    return record(TENSAN_CALL_SITE(), lock, [&] { return TENSAN_NEXT(function)(__VA_ARGS__); }); \
  }
TENSAN_RECORD(take_and_note, pthread_mutex_trylock, (pthread_mutex_t * lock), lock)
TENSAN_RECORD(take_and_note, pthread_mutex_timedlock,
              (pthread_mutex_t * lock, const timespec* time), lock, time)
TENSAN_RECORD(take_and_note, pthread_mutex_clocklock,
              (pthread_mutex_t * lock, clockid_t clock, const timespec* time), lock, clock, time)
TENSAN_RECORD(hold, pthread_rwlock_tryrdlock, (pthread_rwlock_t * lock), lock)
TENSAN_RECORD(hold, pthread_rwlock_trywrlock, (pthread_rwlock_t * lock), lock)
TENSAN_RECORD(hold, pthread_rwlock_timedrdlock, (pthread_rwlock_t * lock, const timespec* time),
              lock, time)
TENSAN_RECORD(hold, pthread_rwlock_timedwrlock, (pthread_rwlock_t * lock, const timespec* time),
              lock, time)
TENSAN_RECORD(hold, pthread_rwlock_clockrdlock,
              (pthread_rwlock_t * lock, clockid_t clock, const timespec* time), lock, clock, time)
TENSAN_RECORD(hold, pthread_rwlock_clockwrlock,
              (pthread_rwlock_t * lock, clockid_t clock, const timespec* time), lock, clock, time)
