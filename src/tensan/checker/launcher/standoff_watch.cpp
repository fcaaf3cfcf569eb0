#include "tensan/checker/launcher/standoff_watch.h"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <set>
#include <utility>

#include "tensan/base/sys.h"
#include "tensan/base/system/clock.h"
#include "tensan/base/system/process_tree.h"
#include "tensan/checker/launcher/asking.h"
#include "tensan/diag/options_internal.h"

namespace tensan::checker {
namespace {

// A standoff can also begin when some other process ends, or closes a descriptor.
constexpr int kLooksBetweenSearches = 8;

template <size_t Size>
void copy_text(std::string_view text, std::array<char, Size>& place) {
  place[text.copy(place.data(), Size - 1)] = '\0';
}

}  // namespace

// Only `wakers` are taken to be able to end a wait.
std::vector<Standoff> StandoffWatch::find_among(const std::vector<pid_t>& wakers) const {
  Holders holders(wakers);
  std::map<pid_t, std::set<pid_t>> children;
  for (const pid_t process : wakers) children[internal::parent_of(process)].insert(process);
  std::vector<BlockedProcess> processes;
  for (const auto& [id, watched] : blocked_) {
    if (watched.looks < SleepWatch::kLooksBeforeAsking) continue;
    const std::optional<std::vector<ThreadWait>> waits = explain(id, watched.blockage);
    if (!waits) continue;
    BlockedProcess& process = processes.emplace_back(
        BlockedProcess{id, internal::parent_of(id), internal::name_of(id), {}});
    if (watched.blockage.watches_children) process.watched_children = children[id];
    for (const ThreadWait& wait : *waits) {
      std::set<pid_t> found;
      if (wait.kind == ThreadWait::Kind::kOwnThread) found = {id};
      if (wait.kind == ThreadWait::Kind::kChild)
        found = wait.child != 0 ? std::set{wait.child} : children[id];
      bool is_known = true;
      for (const Endpoint& endpoint : wait.ended_through) {
        const std::set<pid_t>& some = holders.of(endpoint);
        found.insert(some.begin(), some.end());
        is_known = is_known && !some.empty();
      }
      process.waits.push_back({wait, is_known ? found : std::set<pid_t>()});
    }
  }
  return find_standoffs(processes);
}

StandoffWatch::Identity StandoffWatch::identity_of(const Standoff& standoff) const {
  Identity identity;
  for (const BlockedProcess& member : standoff) {
    for (const Blockage::Thread& thread : blocked_.at(member.id).blockage.threads)
      identity.emplace_back(thread.id, thread.call.number);
  }
  return identity;
}

StandoffWatch::Stage StandoffWatch::stage_of(const Standoff& standoff) {
  std::set<pid_t> members;
  for (const BlockedProcess& member : standoff) members.insert(member.id);
  if (run_.is_run_idle(members)) return Stage::kInIdleRun;
  const bool is_old = std::ranges::all_of(standoff, [&](const BlockedProcess& member) {
    return blocked_.at(member.id).looks >= SleepWatch::kLooksBeforeSuspecting;
  });
  return is_old ? Stage::kOld : Stage::kNew;
}

// Returns whether the process has answered.
bool StandoffWatch::ask(const BlockedProcess& member, Request request) {
  Board& board = collector_.board();
  const uint32_t before = board.standoff.answers;
  const bool is_asked = std::ranges::any_of(member.waits, [&](const BlockedProcess::Wait& wait) {
    return ask_thread(board, member.id, wait.what.thread, request);
  });
  const internal::Deadline deadline(2 * internal::report_timeout_seconds());
  while (is_asked && board.standoff.answers == before && !deadline.passed()) collector_.relay(1);
  return board.standoff.answers != before;
}

// Returns whether it has reported the standoff.
bool StandoffWatch::follow_up(const Standoff& standoff, bool is_run_idle) {
  Board& board = collector_.board();
  std::vector<Testimony> testimonies;
  for (const BlockedProcess& member : standoff) {
    if (!ask(member, {Request::Kind::kTestify})) return false;
    testimonies.push_back(board.standoff.testimony);
  }
  const std::optional<internal::Severity> severity = judge(standoff, testimonies, is_run_idle);
  if (!severity) return false;

  // Threads that have just answered are not yet back in their calls, where their stacks are read.
  const internal::Deadline deadline(internal::report_timeout_seconds());
  for (const BlockedProcess& member : standoff) {
    while (!Blockage::of(member.id) && !deadline.passed()) collector_.relay(1);
  }
  if (deadline.passed()) return false;

  const bool is_error = severity == internal::Severity::kError;
  board.standoff.is_error = is_error;
  copy_text(describe(standoff), board.standoff.message);
  copy_text(cure_for(standoff), board.standoff.hint);
  bool counts = true;
  for (const BlockedProcess& member : standoff) {
    if (member.listens()) continue;  // It only passes news on.
    counts = counts && ask(member, {Request::Kind::kStandoff}) && board.standoff.counts;
    copy_text(fmt::format("this process is part of the deadlock of process {}", standoff[0].id),
              board.standoff.message);
    copy_text("", board.standoff.hint);
  }
  // They end whatever halt_on_error says, since they could only hang. Stopping them all first keeps
  // the end of one from waking another.
  for (const int signal : {SIGSTOP, SIGKILL}) {
    for (const BlockedProcess& member : standoff) {
      if (is_error && counts) internal::sys::kill(member.id, signal);
    }
  }
  return true;
}

void StandoffWatch::look() {
  const std::vector<pid_t> processes = run_.processes();
  std::map<pid_t, Watched> earlier = std::exchange(blocked_, {});
  bool is_due = ++looks_since_search_ >= kLooksBetweenSearches;
  for (const pid_t process : processes) {
    std::optional<Blockage> blockage = Blockage::of(process);
    if (!blockage) continue;
    const int looks = earlier[process].blockage == *blockage ? earlier[process].looks + 1 : 1;
    is_due = is_due || looks == SleepWatch::kLooksBeforeAsking;
    blocked_[process] = {std::move(*blockage), looks};
  }
  if (!is_due) return;
  looks_since_search_ = 0;

  // Reading every process of the machine is slow, so it is done only to confirm what is new.
  const auto is_new = [&](const Standoff& standoff) {
    Stage& judged = judged_[identity_of(standoff)];
    return judged < Stage::kInIdleRun && judged < stage_of(standoff);
  };
  if (std::ranges::none_of(find_among(processes), is_new)) return;
  if (!std::ranges::all_of(internal::descendants(), Holders::can_see, &internal::Descendant::id))
    return;
  for (const Standoff& standoff : find_among(internal::all_processes())) {
    if (!is_new(standoff)) continue;
    const Stage stage = stage_of(standoff);
    judged_[identity_of(standoff)] =
        follow_up(standoff, stage == Stage::kInIdleRun) ? Stage::kReported : stage;
  }
}

}  // namespace tensan::checker
