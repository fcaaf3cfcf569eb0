#include "tensan/checker/launcher/files.h"

#include <cerrno>
#include <filesystem>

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
  std::error_code error;
  const std::string process = std::filesystem::read_symlink("/proc/self", error);
  if (error) internal::fail("tensan run needs /proc: {}", error.message());
  return fmt::format("/proc/{}/fd/{}", process, file.get());
}

}  // namespace tensan::checker
