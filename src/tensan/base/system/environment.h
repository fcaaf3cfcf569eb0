#pragma once

#include <unistd.h>

#include <algorithm>
#include <string>
#include <vector>

namespace tensan::internal {

// The environment for a new process. It starts as a copy of this process's.
class Environment {
 public:
  Environment() {
    for (char** variable = environ; *variable != nullptr; ++variable)
      variables_.emplace_back(*variable);
  }

  void remove(const std::string& name) {
    std::erase_if(variables_,
                  [&](const std::string& each) { return each.starts_with(name + "="); });
  }

  void set(const std::string& name, const std::string& value) {
    remove(name);
    variables_.push_back(name + "=" + value);
  }

  // For a list that is separated by colons.
  void prepend(const std::string& name, const std::string& item) {
    const auto found = std::ranges::find_if(
        variables_, [&](const std::string& each) { return each.starts_with(name + "="); });
    const std::string earlier = found != variables_.end() ? found->substr(name.size() + 1) : "";
    set(name, earlier.empty() ? item : item + ":" + earlier);
  }

  const std::vector<std::string>& variables() const { return variables_; }

 private:
  std::vector<std::string> variables_;
};

}  // namespace tensan::internal
