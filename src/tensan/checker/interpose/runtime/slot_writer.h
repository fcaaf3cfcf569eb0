#pragma once

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>
#include "tensan/base/sys.h"

namespace tensan::checker {

// Patches a module's import slots (its GOT). It writes through /proc/self/mem, which works on
// read-only pages without mprotect. It makes raw system calls, because a sanitizer's wrappers may
// not be ready.
class SlotWriter {
 public:
  SlotWriter() = default;
  SlotWriter(const SlotWriter&) = delete;
  SlotWriter& operator=(const SlotWriter&) = delete;
  ~SlotWriter() {
    if (fd_ >= 0) TENSAN_SYSCALL(close, fd_);
  }

  // Leaves the slot as it is if /proc cannot be opened.
  void write(void** slot, void* value) {
    if (fd_ < 0) fd_ = TENSAN_SYSCALL(openat, AT_FDCWD, "/proc/self/mem", O_WRONLY | O_CLOEXEC);
    if (fd_ >= 0) TENSAN_SYSCALL(pwrite64, fd_, &value, sizeof value, slot);
  }

 private:
  long fd_ = -1;
};

}  // namespace tensan::checker
