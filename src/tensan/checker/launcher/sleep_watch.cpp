#include "tensan/checker/launcher/sleep_watch.h"

#include <algorithm>
#include <cerrno>

#include "tensan/base/sys.h"
#include "tensan/base/system/process_tree.h"
#include "tensan/base/system/thread.h"
#include "tensan/checker/launcher/asking.h"
#include "tensan/checker/launcher/mappings.h"
#include "tensan/checker/launcher/process_waits.h"
#include "tensan/checker/launcher/witness.h"
#include "tensan/diag/crash/interrupt.h"

namespace tensan::checker {
namespace {

using internal::BlockedCall;

constexpr double kSecondsBetweenLooks = 0.5;

bool is_endless_wait(const std::optional<BlockedCall>& call) {
  return call && call->is_futex_wait() && !call->has_timeout();
}

}  // namespace

// The result has no sleepers unless every thread is one.
SleepWatch::Sleep SleepWatch::read_sleep(pid_t process, AddressRange interpreter_lock) {
  Sleep sleep;
  internal::ThreadLister threads(process);
  while (const pid_t thread = threads.next()) {
    const std::optional<BlockedCall> call = BlockedCall::of(thread, process);
    if (is_endless_wait(call)) {
      sleep.sleepers.push_back({thread, call});
    } else if (call && call->is_futex_wait() && interpreter_lock.contains(call->futex())) {
      sleep.sleepers.push_back({thread, std::nullopt});
    } else if (call || !internal::has_thread_ended(thread, process)) {
      return {};
    }
  }
  for (internal::ProcessStatus& status : internal::threads_of(process)) {
    const auto sleeper =
        std::ranges::find(sleep.sleepers, internal::id_of(status), &Sleeper::thread);
    if (sleeper == sleep.sleepers.end() || !sleeper->call) continue;
    if (!status["State"].starts_with('S')) return {};
    sleep.wake_ups += status["voluntary_ctxt_switches"] + " ";
  }
  return sleep;
}

std::vector<pid_t> SleepWatch::processes() const {
  std::vector<pid_t> ids;
  ids.reserve(processes_.size());
  for (const auto& [process, watched] : processes_) ids.push_back(process);
  return ids;
}

// Descendants that have no checker count too.
bool SleepWatch::is_run_idle(const std::set<pid_t>& apart_from) {
  const auto is_busy = [&](pid_t process) {
    if (apart_from.contains(process) || is_standing_by(process)) return false;
    last_busy_ = process;
    return true;
  };
  return (last_busy_ == 0 || !is_busy(last_busy_)) && std::ranges::none_of(processes(), is_busy) &&
         std::ranges::none_of(internal::descendants(Witness::process()), is_busy,
                              &internal::Descendant::id);
}

// Only a thread can tell whether it holds Python's lock. So if some are waiting for that, each of
// the others is asked in turn. Such a waiter wakes every few milliseconds, and an answer that
// finds it awake is inconclusive, so the asking is then repeated.
void SleepWatch::ask(pid_t process, Watched& watched) {
  const std::vector<Sleeper>& sleepers = watched.sleep.sleepers;
  const bool is_new = watched.asked_about != sleepers;
  // A process that is meant to idle is usually killed by another, which is then still at work.
  const bool is_idle = (!is_new && watched.asked.is_run_idle) || is_run_idle({process});
  const Request request = {.kind = Request::Kind::kAsleep,
                           .seems_stuck = is_idle || watched.looks >= kLooksBeforeSuspecting,
                           .is_run_idle = is_idle};
  const bool asks_each =
      std::ranges::any_of(sleepers, [](const Sleeper& each) { return !each.call; });
  const bool is_repeat_due = asks_each && watched.threads_asked == sleepers.size() &&
                             watched.looks % kLooksBeforeAsking == 0;
  if (is_new || is_repeat_due || (request.seems_stuck && !watched.asked.seems_stuck) ||
      (is_idle && !watched.asked.is_run_idle)) {
    watched.threads_asked = 0;
  }
  watched.asked_about = sleepers;
  watched.asked = request;
  if (watched.threads_asked == sleepers.size()) return;

  const Mappings mappings(process);
  const auto is_shared = [&](const Sleeper& each) {
    return each.call && mappings.shared_by(*each.call) != nullptr;
  };
  if (mappings.has_board() && std::ranges::none_of(sleepers, is_shared)) {
    while (watched.threads_asked < sleepers.size()) {
      const Sleeper& next = sleepers[watched.threads_asked++];
      if (!next.call || !ask_thread(board_, process, next.thread, request)) continue;
      if (asks_each) return;
      break;
    }
  }
  watched.threads_asked = sleepers.size();
}

bool SleepWatch::look_if_due() {
  if (!next_look_.passed()) return false;
  next_look_ = internal::Deadline(kSecondsBetweenLooks);
  look();
  return true;
}

void SleepWatch::look() {
  board_.newcomers.collect([&](pid_t process, AddressRange interpreter_lock) {
    processes_[process] = {interpreter_lock};
  });
  std::erase_if(processes_, [](const auto& each) {
    return internal::sys::kill(each.first, 0) != 0 && errno == ESRCH;
  });
  for (auto& [process, watched] : processes_) {
    Sleep sleep = read_sleep(process, watched.interpreter_lock);
    // Answering a request wakes a thread, but changes nothing.
    const bool is_same = sleep == watched.sleep || (watched.looks >= kLooksBeforeAsking &&
                                                    sleep.sleepers == watched.asked_about);
    watched.looks = sleep.sleepers.empty() ? 0 : (is_same ? watched.looks + 1 : 1);
    watched.sleep = std::move(sleep);
  }
  for (auto& [process, watched] : processes_) {
    if (watched.looks >= kLooksBeforeAsking) ask(process, watched);
  }
}

}  // namespace tensan::checker
