#include "tensan/checker/launcher/files.h"

#include <array>
#include <cerrno>

#include "tensan/base/sys.h"
#include "tensan/base/text/text.h"
#include "tensan/diag/fail.h"

namespace tensan::checker {

Descriptor keep_or_fail(int fd, std::string_view doing) {
  Descriptor file = Descriptor::keep_private(fd);
  if (!file) internal::fail("{}: {}", doing, internal::errno_text(errno));
  return file;
}

// In a container, /proc may know this process by another number than getpid gives.
std::string path_for_others(const Descriptor& file) {
  std::array<char, 16> process = {};
  if (internal::sys::readlink("/proc/self", process.data(), process.size() - 1) < 0)
    internal::fail("tensan run needs /proc: {}", internal::errno_text(errno));
  return fmt::format("/proc/{}/fd/{}", process.data(), file.get());
}

}  // namespace tensan::checker
