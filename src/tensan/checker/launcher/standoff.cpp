#include "tensan/checker/launcher/standoff.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <span>

#include "tensan/base/text/text.h"

namespace tensan::checker {
namespace {

using Kind = ThreadWait::Kind;
using Wait = BlockedProcess::Wait;
using Graph = std::map<pid_t, const BlockedProcess*>;

// Every process that could wake `start`, directly or through others, and `start` itself. The result
// is empty if one of them is not blocked, or if some wait has no known waker.
std::set<pid_t> wakers_of(pid_t start, const Graph& graph) {
  std::set<pid_t> found = {start};
  for (std::vector<pid_t> left = {start}; !left.empty();) {
    const auto process = graph.find(left.back());
    left.pop_back();
    if (process == graph.end()) return {};
    const BlockedProcess& blocked = *process->second;
    if (blocked.listens() && blocked.watched_children.empty()) return {};
    std::set<pid_t> wakers = blocked.watched_children;
    for (const Wait& wait : blocked.waits) {
      if (wait.wakers.empty()) return {};
      wakers.insert(wait.wakers.begin(), wait.wakers.end());
    }
    for (const pid_t waker : wakers) {
      if (found.insert(waker).second) left.push_back(waker);
    }
  }
  return found;
}

template <class Matches>
bool has_wait_that(const Standoff& standoff, const Matches& matches) {
  return std::ranges::any_of(standoff, [&](const BlockedProcess& member) {
    return std::ranges::any_of(member.waits, matches, &Wait::what);
  });
}

bool has_wait_for(const Standoff& standoff, Kind kind) {
  return has_wait_that(standoff, [&](const ThreadWait& wait) { return wait.kind == kind; });
}

std::string what_it_waits_for(pid_t waiter, const Wait& wait) {
  const pid_t first = *wait.wakers.begin();
  const bool is_one = wait.wakers.size() == 1;
  const std::string wakers = !is_one           ? "these processes"
                             : first == waiter ? "it itself"
                                               : fmt::format("process {}", first);
  const bool is_socket =
      std::ranges::count(wait.what.ended_through, Endpoint::Kind::kSocket, &Endpoint::kind) > 0;
  const std::string_view channel = is_socket ? "socket" : "pipe";
  switch (wait.what.kind) {
    case Kind::kRoom:
      return fmt::format("to write to a full {}, which only {} could read", channel, wakers);
    case Kind::kChild:
      return is_one ? fmt::format("for process {} to end", first) : "for a child to end";
    case Kind::kData:
      return fmt::format("to read from a {}, which only {} could write to or close", channel,
                         wakers);
    case Kind::kSharedFutex:
      return fmt::format("for a shared lock or semaphore, which only {} could release", wakers);
    case Kind::kOwnThread: break;
  }
  return "for one of its own threads";
}

}  // namespace

bool BlockedProcess::listens() const {
  return std::ranges::any_of(waits, [](const Wait& wait) { return wait.what.listens; });
}

// Those who only wait for a standoff have all its members among their wakers, but not the reverse.
std::vector<Standoff> find_standoffs(const std::vector<BlockedProcess>& processes) {
  Graph graph;
  for (const BlockedProcess& process : processes) graph[process.id] = &process;
  std::map<std::set<pid_t>, Standoff> by_wakers;
  for (const BlockedProcess& process : processes)
    by_wakers[wakers_of(process.id, graph)].push_back(process);
  std::vector<Standoff> standoffs;
  for (auto& [wakers, group] : by_wakers) {
    const auto involves_others = [](const ThreadWait& wait) {
      return wait.kind != Kind::kOwnThread;
    };
    if (group.size() != wakers.size() || !has_wait_that(group, involves_others)) continue;
    std::ranges::sort(group, {}, [&ids = wakers](const BlockedProcess& member) {
      return std::pair(ids.contains(member.parent), member.id);
    });
    standoffs.push_back(std::move(group));
  }
  return standoffs;
}

// An idle pool of processes is a standoff too, until a signal ends it. What sets a fault apart is
// that the leader needs something that will never come.
std::optional<internal::Severity> judge(const Standoff& standoff,
                                        const std::vector<Testimony>& testimonies,
                                        bool is_run_idle) {
  const Waker waker = std::ranges::max(testimonies, {}, &Testimony::waker).waker;
  const bool is_full = has_wait_for(standoff, Kind::kRoom);
  const bool has_name = has_wait_that(standoff, std::mem_fn(&ThreadWait::has_name));
  // Anyone could post a named semaphore. One that is waited for beside a pipe is a queue's lock.
  if (waker == Waker::kTimer || standoff[0].listens() ||
      (has_name && !is_full && !has_wait_for(standoff, Kind::kData))) {
    return std::nullopt;
  }

  const ThreadWait& leaders = standoff[0].waits[0].what;
  const bool may_idle = leaders.kind == Kind::kOwnThread || leaders.kind == Kind::kSharedFutex;
  const bool is_waiting = !leaders.is_event_loop && (!may_idle || waker == Waker::kNothing);
  Need need = testimonies[0].need;
  const bool is_clogged = is_full && (is_waiting || need != Need::kNone);
  // A Python program may wait for its idle workers until Ctrl-C.
  if (is_waiting && (waker == Waker::kNothing || standoff.size() == 1))
    need = std::max(need, Need::kLikely);
  const bool is_sealed = is_run_idle && std::ranges::none_of(standoff, &BlockedProcess::listens);
  if (is_clogged && waker == Waker::kNothing && !has_name && is_sealed)
    return internal::Severity::kError;

  const bool is_fault = waker == Waker::kHandler
                            ? is_full && (leaders.kind == Kind::kChild || need == Need::kCertain)
                            : is_clogged || is_unmet(need, is_sealed);
  return is_fault ? std::optional(internal::Severity::kWarning) : std::nullopt;
}

std::string describe(const Standoff& standoff) {
  constexpr size_t kMostLines = 12;
  struct Line {
    const BlockedProcess* first;
    std::string wait;
    std::set<pid_t> processes = {};
  };
  std::vector<Line> lines;
  for (const BlockedProcess& member : standoff) {
    for (const Wait& wait : member.waits) {
      if (wait.what.kind == Kind::kOwnThread && wait.what.thread != member.id) continue;
      const std::string text = what_it_waits_for(member.id, wait);
      auto line = std::ranges::find_if(lines, [&](const Line& each) {
        const bool is_leaders = each.first == standoff.data();
        return each.wait == text &&
               (is_leaders ? each.first == &member : each.first->name == member.name);
      });
      if (line == lines.end()) line = lines.insert(line, {&member, text});
      line->processes.insert(member.id);
    }
  }
  std::string text = standoff.size() == 1
                         ? "a process waits for something that only it could do"
                         : fmt::format("{} processes wait for each other", standoff.size());
  for (const Line& line : std::span(lines).first(std::min(lines.size(), kMostLines))) {
    const size_t others = line.processes.size() - 1;
    text +=
        fmt::format("\n  process {} {} {} {}", line.first->id, internal::quote(line.first->name),
                    others == 0 ? "waits" : fmt::format("and {} more wait", others), line.wait);
  }
  return text;
}

std::string_view cure_for(const Standoff& standoff) {
  if (has_wait_for(standoff, Kind::kRoom)) {
    return "read what a process sends before you wait for it, or send it more. In Python, use "
           "communicate(), and empty a multiprocessing queue before join()";
  }
  if (has_wait_for(standoff, Kind::kSharedFutex)) {
    return "look for a process that died while it held a lock or a task, a lock that is held while "
           "waiting for another process, or workers that were never told to stop";
  }
  return "look for a message that was never sent, as when its sender died. A reader sees the end "
         "of its input only once every process has closed the other end";
}

}  // namespace tensan::checker
