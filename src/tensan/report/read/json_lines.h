#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "tensan/report/groups.h"

namespace tensan::reporting {

// Does what parse_group does, several times as fast for a fault that it has seen. A long log
// repeats a few stacks at different addresses, and those are most of its bytes.
class JsonLineParser {
 public:
  std::optional<Group> parse(std::string_view line);

 private:
  std::unordered_map<std::string, std::vector<Stack>> known_stacks_;
  size_t known_bytes_ = 0;
  std::string key_;
};

}  // namespace tensan::reporting
