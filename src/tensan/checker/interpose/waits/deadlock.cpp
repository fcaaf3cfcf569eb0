#include "tensan/checker/interpose/waits/deadlock.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "tensan/base/sys.h"
#include "tensan/checker/interpose/fork/fork.h"
#include "tensan/checker/interpose/fork/glibc_locks.h"
#include "tensan/checker/interpose/runtime/careful_reads.h"
#include "tensan/checker/interpose/runtime/safe_report.h"
#include "tensan/checker/interpose/runtime/unsafe_handler.h"
#include "tensan/checker/interpose/waits/held_locks.h"

namespace tensan::checker {
namespace {

constinit std::atomic<pid_t> process_with_deadlock{0};

// The thread that survives a fork gets a new ID, but its locks keep the old one.
pid_t current_id(pid_t owner) { return was_survivors_id(owner) ? getpid() : owner; }

// The main thread keeps its ID after it ends, until the process does.
bool has_ended(pid_t thread) {
  return all_threads.find_live(thread) == nullptr && all_threads.find_lost(thread) == nullptr &&
         (thread == getpid() || TENSAN_SYSCALL(tgkill, getpid(), thread, 0) != 0);
}

// A thread's list of holds includes the lock that it is waiting for.
size_t read_holds(const ThreadRecord& thread, const Wait& asker) {
  const LockHolds* const holds = thread.is_live() ? AllHolds::find(thread) : nullptr;
  const size_t count = holds != nullptr ? holds->count(asker.object) : 0;
  if (count == 0) return 0;
  const std::optional<Wait> wait = thread.id == asker.thread ? asker : wait_of(thread.id);
  return wait && wait->object == asker.object ? count - 1 : count;
}

void describe_wait(internal::Writer& out, const Wait& wait) {
  switch (wait.kind) {
    case Wait::Kind::kReading: return out.print("to read-lock the lock at {}", wait.object);
    case Wait::Kind::kWriting: return out.print("to write-lock the lock at {}", wait.object);
    case Wait::Kind::kStream: return out.write("for the lock of a stream");
    case Wait::Kind::kInterpreterLock: return out.write("for Python's interpreter lock");
    default: break;
  }
  const Module module(wait.object);
  module&& module.find("_rtld_global") != nullptr ? out.write("for the dynamic loader's lock")
                                                  : out.print("for the mutex at {}", wait.object);
}

std::string_view cure_for(const Wait& wait) {
  switch (wait.kind) {
    case Wait::Kind::kInterpreterLock:
      return "release the interpreter lock before you wait for another lock, or for a thread";
    case Wait::Kind::kThreadEnd: return "release the lock before you wait for the thread to end";
    default: return {};
  }
}

}  // namespace

pid_t recorded_blocker(const Wait& wait) {
  pid_t blocker = 0;
  try_reading([&] {
    switch (wait.kind) {
      case Wait::Kind::kMutex:
        if (!was_handed_over(wait.object))
          blocker = owner_of(*static_cast<const pthread_mutex_t*>(wait.object));
        break;
      case Wait::Kind::kReading:
      case Wait::Kind::kWriting:
        blocker = writer_of(*static_cast<const pthread_rwlock_t*>(wait.object));
        break;
      case Wait::Kind::kStream:
        if (const ThreadRecord* const owner =
                thread_with_handle(peek(static_cast<const StreamLock*>(wait.object)->owner)))
          blocker = owner->id;
        break;
      case Wait::Kind::kThreadEnd:
        blocker = static_cast<const ThreadRecord*>(wait.object)->id;
        break;
      default: break;
    }
  });
  return blocker;
}

void describe_blockage(internal::Writer& out, const Wait& wait, pid_t blocker, bool is_gone) {
  out.print("\n  thread {} waits ", wait.thread);
  if (wait.kind == Wait::Kind::kThreadEnd) return out.print("for thread {} to end", blocker);
  describe_wait(out, wait);
  out.print(", which thread {} {}", blocker, is_gone ? "held when it ended" : "holds");
}

DeadlockSearch::DeadlockSearch(const Wait& own) { is_found_ = follow(own); }

pid_t DeadlockSearch::sole_blocker(const Wait& wait) const {
  if (wait.kind != Wait::Kind::kInterpreterLock) return recorded_blocker(wait);
  const auto links = std::span(path_).first(size_);
  const auto holder = std::ranges::find_if(
      links, [](const Link& link) { return link.wait.holds_interpreter_lock; });
  return holder != links.end() ? holder->wait.thread : 0;
}

bool DeadlockSearch::follow(const Wait& wait) {
  if (wait.kind == Wait::Kind::kWakeUp || wait.kind == Wait::Kind::kInternalLock)
    has_met_sleeper_ = true;
  if (size_ == path_.size() || steps_left_ == 0) return false;
  --steps_left_;
  path_[size_++].wait = wait;
  const pid_t blocker = sole_blocker(wait);
  if (blocker > 0 ? follow_blocker(blocker)
                  : wait.kind == Wait::Kind::kWriting && follow_readers(wait)) {
    return true;
  }
  --size_;
  return false;
}

bool DeadlockSearch::follow_blocker(pid_t blocker) {
  Link& link = path_[size_ - 1];
  link.blocker = blocker;
  const pid_t thread = current_id(blocker);
  for (size_t i = 0; i < size_; ++i) {
    if (path_[i].wait.thread != thread) continue;
    first_ = i;
    return true;
  }
  if (has_ended(thread)) {
    first_ = size_ - 1;
    return is_owner_gone_ = where_taken(link.wait.object, blocker).has_value();
  }
  const std::optional<Wait> next = wait_of(thread);
  return next && follow(*next);
}

// One reader that can never leave is enough. But if the lock has fewer readers than we know of,
// some thread has released another's hold, and we cannot tell whose.
bool DeadlockSearch::follow_readers(const Wait& wait) {
  constexpr int kReaderShift = 3;
  size_t readers = 0;
  try_reading([&] {
    readers =
        peek(static_cast<const pthread_rwlock_t*>(wait.object)->__data.__readers) >> kReaderShift;
  });
  size_t known = 0;
  for (const ThreadRecord* each = all_threads.first(); each != nullptr; each = each->next)
    known += read_holds(*each, wait);
  if (known > readers) return false;
  for (const ThreadRecord* each = all_threads.first(); each != nullptr; each = each->next) {
    if (read_holds(*each, wait) > 0 && follow_blocker(each->id)) return true;
  }
  return false;
}

uint64_t DeadlockSearch::identity() const {
  uint64_t hash = 0;
  for (const Link& link : culprits())
    hash = add_to_hash(hash + static_cast<uint64_t>(link.blocker), address_of(link.wait.object));
  return hash;
}

bool DeadlockSearch::report(uintptr_t instruction) const {
  constexpr size_t kMostShown = 12;
  const std::span<const Link> links = culprits();
  const auto site_of = [](const Link& link) {
    return where_taken(link.wait.object, link.blocker).value_or(0);
  };
  const bool is_alone = links.size() == 1 && !is_owner_gone_;
  const auto fill = [&](SafeReport& report) {
    std::string_view cure = "take these locks in the same order everywhere";
    if (is_owner_gone_) {
      report.message.write("a thread has ended without releasing a lock");
      cure = "release the lock on every path out of that thread, cancellation included";
    } else if (is_alone) {
      report.message.write("a thread waits for a lock that it holds itself");
      cure =
          links[0].wait.kind == Wait::Kind::kMutex
              ? "release the lock before you call code that takes it, or make it a recursive mutex"
              : "release the lock before you call code that takes it";
    } else {
      report.message.print("{} threads wait for each other", links.size());
    }
    for (const Link& link : links.first(std::min(links.size(), kMostShown))) {
      const Wait& wait = link.wait;
      const pid_t blocker = current_id(link.blocker);
      describe_blockage(report.message, wait, blocker, is_owner_gone_);
      const std::string_view label = report.label("thread {} waits here", wait.thread);
      wait.thread == gettid() ? report.add_own(label, instruction)
                              : report.add(label, wait.origin());
      report.add(report.label("thread {} took that lock here", blocker), {site_of(link)});
      if (!cure_for(wait).empty()) cure = cure_for(wait);
    }
    report.hint.write(cure);
  };
  const bool counts = is_alone && first_ == 0 && is_in_signal_handler(instruction)
                          ? report_unsafe_handler("waits for a lock that its own thread holds",
                                                  instruction, site_of(links[0]))
                          : SafeReport::publish(internal::kDeadlock, fill);
  if (counts) process_with_deadlock = getpid();
  return counts;
}

bool has_reported_deadlock() { return process_with_deadlock == getpid(); }

}  // namespace tensan::checker
