#include "tensan/checker/interpose/signals/transfers.h"

#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <span>

#include "tensan/checker/interpose/runtime/interpose.h"

namespace tensan::checker {
namespace {

constinit thread_local volatile ssize_t interrupted_result = 0;

// Makes a call. Sets `is_cut` to whether it transferred something, and was then interrupted by us.
template <class Call>
ssize_t attempt(const Call& call, bool& is_cut) {
  interrupted_result = 0;
  const ssize_t result = call();
  is_cut = result > 0 && result == interrupted_result;
  return result;
}

// `call()` is the program's own call. `parts()` gives its buffers, or none if it may be short
// anyway. `more(data, size)` transfers one buffer.
template <class Call, class Parts, class More>
ssize_t transfer(const Call& call, const Parts& parts, const More& more) {
  bool goes_on = false;
  ssize_t total = attempt(call, goes_on);
  if (!goes_on) [[likely]]
    return total;
  const int saved_errno = errno;
  auto done = static_cast<size_t>(total);
  for (const iovec& part : parts()) {
    std::span rest(static_cast<char*>(part.iov_base), part.iov_len);
    const size_t skipped = std::min(done, rest.size());
    done -= skipped;
    for (rest = rest.subspan(skipped); goes_on && !rest.empty();) {
      const ssize_t result = attempt([&] { return more(rest.data(), rest.size()); }, goes_on);
      if (result <= 0) break;
      total += result;
      rest = rest.subspan(static_cast<size_t>(result));
      goes_on = goes_on || rest.empty();
    }
  }
  errno = saved_errno;
  return total;
}

auto one_part(const void* data, size_t size) {
  return [=] { return std::array{iovec{const_cast<void*>(data), size}}; };
}

auto parts_of(const msghdr* message) {
  return [=] { return std::span(message->msg_iov, message->msg_iovlen); };
}

auto writer(int fd) {
  return [=](const void* data, size_t size) { return TENSAN_NEXT(write)(fd, data, size); };
}

auto sender(int fd, int flags) {
  return [=](const void* data, size_t size) { return TENSAN_NEXT(send)(fd, data, size, flags); };
}

// Only a stream is ever received in pieces.
auto receiver(int fd, int flags) {
  return [=](void* data, size_t size) -> ssize_t {
    int type = 0;
    socklen_t length = sizeof type;
    const bool wants_all = (flags & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL &&
                           getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &length) == 0 &&
                           type == SOCK_STREAM;
    return wants_all ? TENSAN_NEXT(recv)(fd, data, size, flags) : 0;
  };
}

}  // namespace

void note_interrupted_call(intptr_t result) { interrupted_result = result; }

TENSAN_EXPORT ssize_t write(int fd, const void* data, size_t size) {
  return transfer([&] { return writer(fd)(data, size); }, one_part(data, size), writer(fd));
}

TENSAN_EXPORT ssize_t writev(int fd, const iovec* parts, int count) {
  return transfer([&] { return TENSAN_NEXT(writev)(fd, parts, count); },
                  [&] { return std::span(parts, static_cast<size_t>(count)); }, writer(fd));
}

TENSAN_EXPORT ssize_t send(int fd, const void* data, size_t size, int flags) {
  return transfer([&] { return sender(fd, flags)(data, size); }, one_part(data, size),
                  sender(fd, flags));
}

TENSAN_EXPORT ssize_t sendto(int fd, const void* data, size_t size, int flags, const sockaddr* to,
                             socklen_t length) {
  return transfer([&] { return TENSAN_NEXT(sendto)(fd, data, size, flags, to, length); },
                  one_part(data, size), sender(fd, flags));
}

TENSAN_EXPORT ssize_t sendmsg(int fd, const msghdr* message, int flags) {
  return transfer([&] { return TENSAN_NEXT(sendmsg)(fd, message, flags); }, parts_of(message),
                  sender(fd, flags));
}

TENSAN_EXPORT ssize_t recv(int fd, void* data, size_t size, int flags) {
  return transfer([&] { return TENSAN_NEXT(recv)(fd, data, size, flags); }, one_part(data, size),
                  receiver(fd, flags));
}

TENSAN_EXPORT ssize_t recvfrom(int fd, void* data, size_t size, int flags, sockaddr* from,
                               socklen_t* length) {
  return transfer([&] { return TENSAN_NEXT(recvfrom)(fd, data, size, flags, from, length); },
                  one_part(data, size), receiver(fd, flags));
}

TENSAN_EXPORT ssize_t recvmsg(int fd, msghdr* message, int flags) {
  return transfer([&] { return TENSAN_NEXT(recvmsg)(fd, message, flags); }, parts_of(message),
                  receiver(fd, flags));
}

}  // namespace tensan::checker
