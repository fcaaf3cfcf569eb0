#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace tensan::checker {

// Folds the text reports of processes that have the same fault, as the workers of a pool often do.
// Two reports are the same if they differ only in numbers and addresses, outside their stack
// frames.
class Repeats {
 public:
  // Returns whether another process has already made this report. If so, it is to be left out.
  bool add(std::string_view report);

  // A line for each report that has been repeated since the last call.
  std::string take_lines();

 private:
  struct Original {
    std::string process;
    std::string subject;
    std::vector<std::string> repeaters = {};
  };

  std::map<std::string, Original> by_shape_;
};

}  // namespace tensan::checker
