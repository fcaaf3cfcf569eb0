#pragma once

#include <functional>
#include <map>
#include <string_view>
#include <utility>

#include "tensan/base/sys.h"

namespace tensan::test {

// While this object exists, counts the system calls of one thread, and tells `before` of each. That
// lets a test act at an exact point inside the code under test.
class WatchedCalls {
 public:
  explicit WatchedCalls(std::function<void(std::string_view)> before = [](std::string_view) {})
      : before_(std::move(before)) {
    current = this;
    internal::sys::set_injector([](const char* call) {
      ++current->counts_[call];
      current->before_(call);
      return internal::sys::Fault();
    });
  }
  WatchedCalls(const WatchedCalls&) = delete;
  WatchedCalls& operator=(const WatchedCalls&) = delete;
  ~WatchedCalls() { internal::sys::set_injector(nullptr); }

  int count(std::string_view call) { return counts_[call]; }

 private:
  static inline WatchedCalls* current = nullptr;

  const std::function<void(std::string_view)> before_;
  std::map<std::string_view, int> counts_;
};

}  // namespace tensan::test
