#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>

#include "tensan/base/sys.h"

namespace tensan::test {

// While this object exists, injects the fault into system calls of that name. The first `spared`
// calls go through, and then up to `times` calls get the fault.
class FailingCalls {
 public:
  FailingCalls(std::string_view name, internal::sys::Fault fault, int64_t spared = 0,
               int64_t times = INT32_MAX)
      : name_(name), fault_(fault), spared_(spared), times_(times) {
    current = this;
    internal::sys::set_injector([](const char* call) { return current.load()->fault_for(call); });
  }
  FailingCalls(const FailingCalls&) = delete;
  FailingCalls& operator=(const FailingCalls&) = delete;
  ~FailingCalls() { internal::sys::set_injector(nullptr); }

  bool has_struck() const { return seen_ > spared_; }

 private:
  internal::sys::Fault fault_for(std::string_view call) {
    if (call != name_) return {};
    const int64_t number = seen_++;
    return number >= spared_ && number < spared_ + times_ ? fault_ : internal::sys::Fault();
  }

  static inline std::atomic<FailingCalls*> current = nullptr;

  const std::string_view name_;
  const internal::sys::Fault fault_;
  const int64_t spared_;
  const int64_t times_;
  std::atomic<int64_t> seen_ = 0;
};

}  // namespace tensan::test
