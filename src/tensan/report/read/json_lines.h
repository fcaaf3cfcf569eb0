#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "tensan/report/groups.h"

namespace tensan::reporting {

// Equivalent to parse_group, but several times as fast for a fault seen before, because it caches
// parsed stacks. Most of a long log is the same few stacks at different addresses.
class JsonLineParser {
 public:
  std::optional<Group> parse(std::string_view line);

 private:
  std::unordered_map<std::string, std::vector<Stack>> known_stacks_;
  size_t known_bytes_ = 0;
  std::string key_;
};

}  // namespace tensan::reporting
