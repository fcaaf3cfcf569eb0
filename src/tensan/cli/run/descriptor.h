#pragma once

#include <string>
#include <string_view>
#include <utility>

namespace tensan::cli {

// A file of the launcher's own. The program does not inherit it.
class Descriptor {
 public:
  Descriptor() = default;

  // Takes the result of a system call. If that failed, throws an Error that starts with `doing`.
  Descriptor(int fd, std::string_view doing);

  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();

  int get() const { return fd_; }

  // The path by which another process can open it while this one lives.
  std::string path() const;
  uint64_t inode() const;

 private:
  int fd_ = -1;
};

struct Pipe {
  explicit Pipe(int flags = 0);

  Descriptor reader;
  Descriptor writer;
};

// Returns 0, or the errno value of the first failure.
int write_all(int fd, std::string_view text);

}  // namespace tensan::cli
