#include "tensan/checker/launcher/sleep_watch.h"

#include <fmt/format.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <sstream>

#include "tensan/base/sys.h"
#include "tensan/base/system/process_tree.h"
#include "tensan/base/system/thread.h"
#include "tensan/base/text/text.h"
#include "tensan/checker/launcher/asking.h"
#include "tensan/diag/crash/interrupt.h"

namespace tensan::checker {
namespace {

using internal::BlockedCall;

constexpr double kSecondsBetweenLooks = 0.5;

// The deadlock check inside a process needs about as long to find a cycle, and says more about it.
constexpr int kLooksBeforeAsking = 5;
constexpr int kLooksBeforeSuspecting = 21;

bool is_endless_wait(const std::optional<BlockedCall>& call) {
  return call && call->is_futex_wait() && !call->has_timeout();
}

struct Mappings {
  explicit Mappings(pid_t process) {
    std::ifstream file(fmt::format("/proc/{}/maps", process));
    for (std::string line; std::getline(file, line);) {
      std::istringstream fields(line);
      AddressRange range;
      char dash = 0;
      std::string access;
      fields >> std::hex >> range.begin >> dash >> range.end >> access;
      if (access.ends_with('s')) shared.push_back(range);
      has_board = has_board || line.find("/memfd:tensan") != std::string::npos;
    }
  }

  // Whether another process could end the wait.
  bool is_shared(const BlockedCall& call) const {
    return !call.is_private() && std::ranges::any_of(shared, [&](const AddressRange& range) {
      return range.contains(call.futex());
    });
  }

  std::vector<AddressRange> shared;
  bool has_board = false;
};

// Whether the call lasts until something happens, as opposed to until some time has passed.
bool has_no_timeout(const BlockedCall& call) {
  switch (call.number) {
    case SYS_read:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_wait4:
    case SYS_waitid: return true;
    case SYS_futex: return !call.has_timeout();
    case SYS_ppoll: return call.arguments[2] == 0;
    case SYS_pselect6: return call.arguments[4] == 0;
#ifdef SYS_poll
    case SYS_poll: return static_cast<int32_t>(call.arguments[2] & UINT32_MAX) < 0;
#endif
    default: return false;
  }
}

pid_t id_of(internal::ProcessStatus& status) {
  return static_cast<pid_t>(internal::parse_integer(status["Pid"]).value_or(0));
}

// Whether the process will do nothing more unless another process does something first.
bool is_standing_by(pid_t process) {
  return std::ranges::all_of(internal::threads_of(process), [&](internal::ProcessStatus status) {
    const auto call = BlockedCall::of(id_of(status), process);
    return status["State"].starts_with('Z') ||
           (call && has_no_timeout(*call) && !internal::has_signal(status["SigCgt"], SIGALRM));
  });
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
    const auto sleeper = std::ranges::find(sleep.sleepers, id_of(status), &Sleeper::thread);
    if (sleeper == sleep.sleepers.end() || !sleeper->call) continue;
    if (!status["State"].starts_with('S')) return {};
    sleep.wake_ups += status["voluntary_ctxt_switches"] + " ";
  }
  return sleep;
}

// A process that is meant to idle is usually killed by another, which is then still at work.
bool SleepWatch::seems_stuck(pid_t process, const Watched& watched) const {
  return watched.looks >= kLooksBeforeSuspecting ||
         std::ranges::all_of(processes_, [&](const auto& other) {
           return other.first == process || is_standing_by(other.first);
         });
}

// Only a thread can tell whether it holds Python's lock. So if some are waiting for that, each of
// the others is asked in turn.
void SleepWatch::ask(pid_t process, Watched& watched) {
  const std::vector<Sleeper>& sleepers = watched.sleep.sleepers;
  const bool is_stuck = seems_stuck(process, watched);
  if (watched.asked_about != sleepers || (is_stuck && !watched.seemed_stuck))
    watched.threads_asked = 0;
  watched.asked_about = sleepers;
  watched.seemed_stuck = is_stuck;
  if (watched.threads_asked == sleepers.size()) return;

  // The ID may have been reused, or may come from another PID namespace.
  const Mappings mappings(process);
  const auto is_shared = [&](const Sleeper& each) {
    return each.call && mappings.is_shared(*each.call);
  };
  const bool asks_each =
      std::ranges::any_of(sleepers, [](const Sleeper& each) { return !each.call; });
  if (mappings.has_board && std::ranges::none_of(sleepers, is_shared)) {
    while (watched.threads_asked < sleepers.size()) {
      const Sleeper& next = sleepers[watched.threads_asked++];
      const Request request = {.kind = Request::Kind::kAsleep, .seems_stuck = is_stuck};
      if (!next.call || !ask_thread(board_, process, next.thread, request)) continue;
      if (asks_each) return;
      break;
    }
  }
  watched.threads_asked = sleepers.size();
}

void SleepWatch::look_if_due() {
  if (!next_look_.passed()) return;
  next_look_ = internal::Deadline(kSecondsBetweenLooks);
  look();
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
