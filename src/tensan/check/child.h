// Audits run in child processes, so that any failure, a sanitizer's or a crash too, can be shrunk.
#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <string>

#include "tensan/base/descriptor.h"
#include "tensan/check/audit.h"

namespace tensan::internal {

struct Verdict {
  // The audit lacked a resource, such as a thread. That says nothing about the operator.
  bool is_obstructed() const { return progress.obstacle[0] != '\0'; }

  bool passed;
  Progress progress;
  std::string text;  // What the child wrote to standard error, reports included.
  std::string json;
  int status;  // From waitpid.
};

class AuditChild {
 public:
  enum class Reports : uint8_t {
    kKeep,
    kCutShort,  // The child dies as it starts a report, which saves symbolising the stack.
  };

  // Forks. Throws Error if it cannot.
  AuditChild(Reports reports, const std::function<void(Progress&)>& audit);
  AuditChild(const AuditChild&) = delete;
  AuditChild& operator=(const AuditChild&) = delete;
  ~AuditChild();

  // poll() reports POLLHUP on this once the child has ended.
  int descriptor() const { return ended_.get(); }

  Verdict finish();

 private:
  struct Unmap {
    void operator()(Progress* progress) const;
  };

  [[noreturn]] void run(Reports reports, const std::function<void(Progress&)>& audit) noexcept;

  Descriptor text_;
  Descriptor json_;
  Descriptor ended_;
  std::unique_ptr<Progress, Unmap> progress_;
  pid_t process_ = -1;
};

}  // namespace tensan::internal
