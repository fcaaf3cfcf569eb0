#include "tensan/checker/interpose/waits/long_waits.h"

#include <unistd.h>

#include <cerrno>

#include "tensan/base/sync/owner_lock.h"
#include "tensan/checker/interpose/runtime/safe_report.h"
#include "tensan/checker/interpose/waits/deadlock.h"

namespace tensan::checker {
namespace {

// One search at a time, since a thread that is searching does not look as if it were waiting.
constinit internal::OwnerLock search_lock;

constexpr long kSecond = 1000000000;
constexpr long kRound = kSecond / 2;
// Threads that began to wait together end their rounds together. One that misses its turn to search
// tries again this soon, which puts it out of step with the rest.
constexpr long kShortRound = kSecond / 32;

timespec time_after(long nanoseconds) {
  timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  time.tv_nsec += nanoseconds;
  return {time.tv_sec + (time.tv_nsec / kSecond), time.tv_nsec % kSecond};
}

// The evidence of one wait's rounds so far.
class Suspicion {
 public:
  // Returns false if there is no point in looking again.
  bool look_again(const CallSite& site, const Wait& wait) {
    // A thread outside the cycle could still release a lock that it does not own. POSIX forbids
    // that, but glibc allows it, so such a thread is given some time.
    constexpr int kRoundsToConfirm = 4;
    const DeadlockSearch search(wait);
    // The launcher takes over once every thread is asleep, which it can see only of untimed waits.
    if (!search.has_found()) {
      rounds_ = 0;
      return !search.has_met_sleeper() || wait.holds_interpreter_lock;
    }
    rounds_ = std::exchange(identity_, search.identity()) == search.identity() ? rounds_ + 1 : 1;
    if (rounds_ < kRoundsToConfirm && has_other_threads()) return true;
    if (!has_reported_deadlock() && search.report(address_of(site.return_address)))
      halt_if_asked(internal::kDeadlock);
    return false;
  }

 private:
  uint64_t identity_ = 0;
  int rounds_ = 0;
};

// Returns the length of the next round, or 0 if there is to be none.
[[gnu::noinline]] long look_between_rounds(const CallSite& site, const Wait& wait,
                                           Suspicion& suspicion) {
  const OwnWork own_work;
  if (search_lock.try_claim() != internal::OwnerLock::Claim::kTaken) return kShortRound;
  bool goes_on = true;
  on_large_stack([&] { goes_on = suspicion.look_again(site, wait); });
  search_lock.release();
  return goes_on ? kRound : 0;
}

}  // namespace

[[gnu::noinline]] int wait_watchfully(const CallSite& site, Wait::Kind kind, void* lock,
                                      WaitUntil wait_until) {
  int status = wait_until(lock, time_after(kRound));
  if (status != ETIMEDOUT) return status;
  const Wait wait = {.thread = gettid(),
                     .kind = kind,
                     .object = lock,
                     .holds_interpreter_lock = surely_holds_interpreter_lock(),
                     .known_origin = keep_origin(site)};
  publish_wait(wait);
  for (Suspicion suspicion; status == ETIMEDOUT;) {
    const long round = look_between_rounds(site, wait, suspicion);
    if (round == 0) return EBUSY;
    status = wait_until(lock, time_after(round));
  }
  withdraw_wait();
  return status;
}

}  // namespace tensan::checker
