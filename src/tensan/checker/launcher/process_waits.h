// What the threads of another process are waiting for, as /proc shows it.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tensan/base/system/blocked_call.h"
#include "tensan/checker/launcher/channels.h"

namespace tensan::checker {

// Whether the process will do nothing more unless another process does something first.
bool is_standing_by(pid_t process);

// A process in which every thread is in a call without a timeout.
struct Blockage {
  struct Thread {
    bool operator==(const Thread&) const = default;

    pid_t id;
    internal::BlockedCall call;
    std::string wake_ups;  // Changes whenever the thread has run.
  };

  // Gives nothing if the process is not one.
  static std::optional<Blockage> of(pid_t process);

  bool operator==(const Blockage&) const = default;

  std::vector<Thread> threads;    // The main thread is first.
  bool watches_children = false;  // It handles SIGCHLD.
};

struct ThreadWait {
  enum class Kind : uint8_t {
    kRoom,   // To write to a pipe or a socket that is full.
    kChild,  // To end.
    kData,   // From a pipe or a socket.
    kSharedFutex,
    kOwnThread,
  };

  pid_t thread = 0;
  Kind kind = Kind::kOwnThread;
  std::vector<Endpoint> ended_through = {};  // Whoever holds any of these can end the wait.
  pid_t child = 0;                           // For kChild. 0 stands for any.
  bool has_name = false;                     // For kSharedFutex; see SharedMapping.
  bool listens = false;                      // A new client of a local socket could end it too.
  bool is_event_loop = false;
};

// One wait for each thread. Gives nothing if we cannot tell who could end one of them, or if the
// process has no checker.
std::optional<std::vector<ThreadWait>> explain(pid_t process, const Blockage& blockage);

}  // namespace tensan::checker
