// Pipes, sockets and shared memory, and which processes could use them, as /proc shows it.
#pragma once

#include <sys/types.h>

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tensan/checker/launcher/mappings.h"

namespace tensan::checker {

// What a process needs in order to end another's wait.
struct Endpoint {
  enum class Kind : uint8_t { kPipeReader, kPipeWriter, kSocket, kNewClient, kMemory };

  static Endpoint of(const SharedMapping& memory) {
    return {Kind::kMemory, memory.inode, memory.device};
  }

  auto operator<=>(const Endpoint&) const = default;

  Kind kind;
  ino_t inode;
  std::string device = {};  // For kMemory.
};

enum class Direction : uint8_t { kIn, kOut };

// The far end of a descriptor that a process waits to read or write. Gives nothing unless that is
// an anonymous pipe, or a local stream socket without a timeout.
std::optional<Endpoint> far_end(pid_t process, int fd, Direction direction);

// Which of some processes hold each endpoint. It reads /proc when it is first asked.
class Holders {
 public:
  explicit Holders(std::vector<pid_t> processes) : processes_(std::move(processes)) {}

  const std::set<pid_t>& of(const Endpoint& endpoint);

  // Whether we may read the descriptors of this process. If not, it may hold anything.
  static bool can_see(pid_t process);

 private:
  void read_descriptors(pid_t process);

  std::vector<pid_t> processes_;
  std::map<Endpoint, std::set<pid_t>> holders_;
  bool has_read_descriptors_ = false;
  bool has_read_mappings_ = false;
};

}  // namespace tensan::checker
