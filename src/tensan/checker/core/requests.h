// How the launcher asks a process for a report. It queues a signal for one of the process's
// threads, whose value says where on the board the request is.
#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdint>
#include <ctime>
#include <optional>

#include "tensan/base/memory.h"
#include "tensan/base/system/blocked_call.h"

namespace tensan::checker {

// It is ignored by default, so it does no harm to a process that has no checker.
inline constexpr int kRequestSignal = SIGURG;

struct Request {
  enum class Kind : uint8_t {
    kTimeout,   // Report a hang, and wait to be killed.
    kStacks,    // Print every thread's stack.
    kAsleep,    // Every thread waits, without a timeout, for something inside the process.
    kTestify,   // Fill in the testimony of the board's StandoffForm.
    kStandoff,  // Report the finding that is in that form.
  };

  Kind kind = Kind::kStacks;
  std::optional<internal::BlockedCall> call = {};  // What the thread was last seen in.

  // For kAsleep: whether the rest of the run is waiting too, or this has gone on for long.
  bool seems_stuck = false;
  bool is_run_idle = false;  // The first of those.
};

// What could still end a wait in a process whose threads are all asleep. Later ones are likelier
// to.
enum class Waker : uint8_t { kNothing, kKeyboardInterrupt, kHandler, kTimer };

// How sure it is that a thread needs what it waits for, and is not just idling.
enum class Need : uint8_t { kNone, kLikely, kCertain };

// Whether to warn of an endless wait. While some process is at work, it may mean to end the wait.
inline bool is_unmet(Need need, bool is_run_idle) {
  return need >= (is_run_idle ? Need::kLikely : Need::kCertain);
}

// What only a process itself can tell about its waits.
struct Testimony {
  Waker waker = Waker::kNothing;
  Need need = Need::kNone;  // Of its main thread.
};

// Passed between the launcher and the processes that wait for each other, one at a time. It starts
// as zeros.
struct StandoffForm {
  // From the launcher.
  bool is_error;
  std::array<char, 2048> message;
  std::array<char, 512> hint;  // Empty for all but the first process.

  // From the process, which increments `answers` last.
  Testimony testimony;
  bool counts;  // False if the finding is suppressed.
  std::atomic<uint32_t> answers;
};

// It starts as zeros. Only the launcher adds to it.
class Requests {
 public:
  // Returns the value for the signal.
  sigval add(const Request& request) {
    const size_t place = count_++ % requests_.size();
    requests_[place] = request;
    return {.sival_ptr = internal::pointer_to(kMark + place)};
  }

  // Gives nothing if the signal is not the launcher's.
  std::optional<Request> find(const siginfo_t& info) const {
    const uintptr_t value = internal::address_of(info.si_value.sival_ptr);
    if (info.si_code != SI_QUEUE || value < kMark || value - kMark >= requests_.size())
      return std::nullopt;
    return requests_[value - kMark];
  }

 private:
  static constexpr uintptr_t kMark = 0x74656e73616e0000;  // "tensan"

  size_t count_;
  std::array<Request, 1024> requests_;
};

// The addresses of a part of a process's memory.
struct AddressRange {
  bool contains(uintptr_t address) const { return address >= begin && address < end; }

  uintptr_t begin = 0;
  uintptr_t end = 0;
};

// The processes that have joined lately, for the launcher to collect. It starts as zeros.
class Newcomers {
 public:
  // `interpreter_lock` is where Python's lock is, if the process has one.
  void add(pid_t process, AddressRange interpreter_lock) {
    Slot& slot = slots_[count_++ % slots_.size()];
    slot.interpreter_lock = interpreter_lock;
    slot.process = process;
  }

  // For the launcher. Calls `take(process, interpreter_lock)` for each addition since the last
  // call.
  template <class Take>
  void collect(const Take& take) {
    const size_t count = count_;
    for (size_t i = 0; i < slots_.size(); ++i) {
      Slot& slot = slots_[(count + i) % slots_.size()];
      if (slot.process == 0) continue;
      const pid_t process = slot.process.exchange(0);
      take(process, slot.interpreter_lock);
    }
  }

 private:
  struct Slot {
    std::atomic<pid_t> process;
    AddressRange interpreter_lock;
  };

  std::atomic<size_t> count_;
  std::array<Slot, 1024> slots_;
};

// The latest SIGQUIT that reached the launcher from outside the run, as Ctrl-\ does. It is a
// request for stacks, so a process that gets the same signal does not die of it. It starts as
// zeros.
class Quits {
 public:
  // Both of these are async-signal-safe. `sender` is 0 for the terminal.
  void add(pid_t sender) {
    sender_ = sender;
    at_s_ = now_s();
    ++count_;
  }
  bool is_recent(pid_t sender, pid_t launcher) const {
    constexpr time_t kRecentSeconds = 5;
    return count_ > 0 && now_s() - at_s_ <= kRecentSeconds &&
           (sender == sender_ || sender == launcher);
  }

  uint32_t count() const { return count_; }

 private:
  static time_t now_s() {
    timespec now = {};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec;
  }

  std::atomic<pid_t> sender_;
  std::atomic<time_t> at_s_;
  std::atomic<uint32_t> count_;
};

}  // namespace tensan::checker
