// File descriptors. Everything here is async-signal-safe, and reports failure through errno.
#pragma once

#include <span>
#include <string_view>
#include <utility>

namespace tensan::internal {

// Owns a descriptor, and closes it.
class Descriptor {
 public:
  Descriptor() = default;
  // Takes the result of a system call. If that is negative, the object converts to false.
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();  // Leaves errno as it is.

  // As the constructor, but makes the descriptor close-on-exec. It is also moved above the standard
  // streams: if one of those was closed, `fd` may have taken its number.
  static Descriptor keep_private(int fd);

  explicit operator bool() const { return fd_ >= 0; }
  int get() const { return fd_; }
  int release() { return std::exchange(fd_, -1); }

 private:
  int fd_ = -1;
};

// A pipe whose ends are both close-on-exec. It converts to false if it could not be made.
struct Pipe {
  explicit Pipe(int flags = 0);
  explicit operator bool() const { return reader && writer; }

  Descriptor reader;
  Descriptor writer;
};

// Returns 0, or the errno value of the failure. If `fd` is a full pipe in non-blocking mode, it
// waits up to `patience_ms` for room each time, or without a limit if that is negative.
int write_all(int fd, std::string_view bytes, int patience_ms = -1);

// Reads as much of the file as fits in `buffer`. The result is empty if it cannot be opened.
std::string_view read_start_of_file(const char* path, std::span<char> buffer);

}  // namespace tensan::internal
