#pragma once

#include <utility>
#include <vector>

#include "tensan/engine/engine.h"

namespace tensan::internal {

inline constexpr int kNarrowTeam = 3;

// Until the end of the scope this thread's parallel loops go to `engine`, and its OpenMP regions
// get as many threads as `engine` has workers.
class TeamScope {
 public:
  explicit TeamScope(Engine& engine);
  TeamScope(const TeamScope&) = delete;
  TeamScope& operator=(const TeamScope&) = delete;
  ~TeamScope();

 private:
  const EngineScope engine_;
  std::vector<std::pair<void (*)(int), int>> to_restore_;  // A runtime's setter, and its old size.
};

// Call this before a kernel uses OpenMP on this thread, if the kernel may later get more threads.
// It prevents false leak reports from libomp.
void prepare_for_wider_team();

}  // namespace tensan::internal
