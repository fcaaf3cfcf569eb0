#include "tensan/base/descriptor.h"

#include <array>
#include <cerrno>

#include "tensan/base/sys.h"

namespace tensan::internal {

Descriptor::~Descriptor() {
  if (fd_ < 0) return;
  const int saved_errno = errno;
  sys::close(fd_);
  errno = saved_errno;
}

Descriptor Descriptor::keep_private(int fd) {
  const Descriptor original(fd);
  return Descriptor(original ? sys::fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1);
}

Pipe::Pipe(int flags) {
  std::array ends = {-1, -1};
  sys::pipe2(ends.data(), flags | O_CLOEXEC);
  reader = Descriptor::keep_private(ends[0]);
  writer = Descriptor::keep_private(ends[1]);
}

int write_all(int fd, std::string_view bytes, int patience_ms) {
  while (!bytes.empty()) {
    const ssize_t count = sys::write(fd, bytes.data(), bytes.size());
    if (count > 0) {
      bytes.remove_prefix(static_cast<size_t>(count));
    } else if (count == 0) {
      return EIO;
    } else if (pollfd request = {fd, POLLOUT, 0}; errno == EAGAIN) {
      if (sys::poll(&request, 1, patience_ms) == 0) return EAGAIN;
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
}

std::string_view read_start_of_file(const char* path, std::span<char> buffer) {
  const Descriptor file(sys::open(path, O_RDONLY | O_CLOEXEC));
  size_t size = 0;
  while (file && size < buffer.size()) {
    const ssize_t count = sys::read(file.get(), buffer.data() + size, buffer.size() - size);
    if (count == 0 || (count < 0 && errno != EINTR)) break;
    if (count > 0) size += static_cast<size_t>(count);
  }
  return {buffer.data(), size};
}

}  // namespace tensan::internal
