// Notices a process whose threads are all waiting for each other, and asks it to find out why.
// It only reads /proc, so a process that is running pays nothing.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tensan/base/system/clock.h"
#include "tensan/checker/core/board.h"

namespace tensan::checker {

class SleepWatch {
 public:
  // The deadlock check inside a process needs about as long to find a cycle, and says more.
  static constexpr int kLooksBeforeAsking = 5;
  static constexpr int kLooksBeforeSuspecting = 21;

  explicit SleepWatch(Board& board) : board_(board) {}

  // Call it often. It looks twice a second, and returns whether it did.
  bool look_if_due();

  void look();

  // The processes of the run that have the checker, as of the last look.
  std::vector<pid_t> processes() const;

  // Whether no process of the run will do anything more by itself, `apart_from` these.
  bool is_run_idle(const std::set<pid_t>& apart_from);

 private:
  struct Sleeper {
    bool operator==(const Sleeper&) const = default;

    pid_t thread;
    std::optional<internal::BlockedCall> call;  // Nothing while it waits for Python's lock.
  };

  struct Sleep {
    bool operator==(const Sleep&) const = default;

    std::vector<Sleeper> sleepers;
    std::string wake_ups;  // Changes whenever a thread has run.
  };

  struct Watched {
    AddressRange interpreter_lock = {};
    Sleep sleep = {};
    int looks = 0;  // For which `sleep` has stayed the same.
    std::vector<Sleeper> asked_about = {};
    Request asked = {};
    size_t threads_asked = 0;
  };

  static Sleep read_sleep(pid_t process, AddressRange interpreter_lock);
  void ask(pid_t process, Watched& watched);

  Board& board_;
  internal::Deadline next_look_{0};
  std::map<pid_t, Watched> processes_;
  pid_t last_busy_ = 0;  // Saves a search while that process stays at work.
};

}  // namespace tensan::checker
