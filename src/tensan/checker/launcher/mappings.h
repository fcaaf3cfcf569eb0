// The memory that a process shares with others, as /proc shows it.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "tensan/checker/core/requests.h"

namespace tensan::checker {

struct SharedMapping {
  // Whether a process that has not mapped it could still open it by a name.
  bool has_name() const;

  AddressRange range;
  std::string device;
  ino_t inode = 0;
  std::string path;
};

class Mappings {
 public:
  explicit Mappings(pid_t process);

  const std::vector<SharedMapping>& shared() const { return shared_; }

  // Whether the process has the checker. Its ID alone does not say: that may have been reused, or
  // may come from another PID namespace.
  bool has_board() const;

  // The mapping through which another process could end this futex wait, or null.
  const SharedMapping* shared_by(const internal::BlockedCall& wait) const;

 private:
  std::vector<SharedMapping> shared_;
};

}  // namespace tensan::checker
