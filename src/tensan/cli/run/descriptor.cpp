#include "tensan/cli/run/descriptor.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <filesystem>

#include "tensan/diag/fail.h"
#include "tensan/diag/text.h"

namespace tensan::cli {

// It moves clear of the standard streams, any of which may be closed.
Descriptor::Descriptor(int fd, std::string_view doing)
    : fd_(fd < 0 ? fd : fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)) {
  const int code = errno;
  if (fd >= 0) close(fd);
  if (fd_ < 0) internal::fail("{}: {}", doing, internal::errno_text(code));
}

Descriptor::~Descriptor() {
  if (fd_ >= 0) close(fd_);
}

// In a container, /proc may know this process by another number than getpid gives.
std::string Descriptor::path() const {
  std::error_code error;
  const std::string process = std::filesystem::read_symlink("/proc/self", error);
  if (error) internal::fail("tensan run needs /proc: {}", error.message());
  return fmt::format("/proc/{}/fd/{}", process, fd_);
}

uint64_t Descriptor::inode() const {
  struct stat status = {};
  fstat(fd_, &status);
  return status.st_ino;
}

Pipe::Pipe(int flags) {
  std::array ends = {-1, -1};
  [[maybe_unused]] const int status = pipe2(ends.data(), flags);
  reader = Descriptor(ends[0], "cannot make a pipe");
  writer = Descriptor(ends[1], "cannot make a pipe");
}

int write_all(int fd, std::string_view text) {
  while (!text.empty()) {
    const ssize_t count = write(fd, text.data(), text.size());
    if (count >= 0) {
      text.remove_prefix(static_cast<size_t>(count));
    } else if (pollfd request = {fd, POLLOUT, 0}; errno == EAGAIN) {
      poll(&request, 1, -1);
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
}

}  // namespace tensan::cli
