// Notices a process whose threads are all waiting for each other, and asks it to find out why.
// It only reads /proc, so a process that is running pays nothing.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tensan/base/system/clock.h"
#include "tensan/checker/core/board.h"

namespace tensan::checker {

class SleepWatch {
 public:
  explicit SleepWatch(Board& board) : board_(board) {}

  // Call it often. It looks twice a second.
  void look_if_due();

  void look();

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
    bool seemed_stuck = false;
    size_t threads_asked = 0;
  };

  static Sleep read_sleep(pid_t process, AddressRange interpreter_lock);
  bool seems_stuck(pid_t process, const Watched& watched) const;
  void ask(pid_t process, Watched& watched);

  Board& board_;
  internal::Deadline next_look_{0};
  std::map<pid_t, Watched> processes_;
};

}  // namespace tensan::checker
