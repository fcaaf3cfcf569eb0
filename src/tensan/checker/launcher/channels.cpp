#include "tensan/checker/launcher/channels.h"

#include <fmt/format.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <cerrno>
#include <filesystem>
#include <tuple>
#include <utility>

#include "tensan/base/descriptor.h"
#include "tensan/base/sys.h"
#include "tensan/base/text/scan.h"
#include "tensan/base/text/text.h"

namespace tensan::checker {
namespace {

namespace fs = std::filesystem;
using internal::Descriptor;

// `target` is the text of a link in /proc/PID/fd, such as "pipe:[4711]".
std::optional<ino_t> inode_in(std::string_view target, std::string_view prefix) {
  if (!internal::skip(target, prefix)) return std::nullopt;
  return internal::parse_integer(internal::take_field(target, ']'));
}

std::optional<Endpoint> peer_of(ino_t socket) {
  struct {
    nlmsghdr header;
    unix_diag_req body;
  } request = {};
  request.header = {sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0};
  request.body.sdiag_family = AF_UNIX;
  request.body.udiag_ino = static_cast<uint32_t>(socket);
  request.body.udiag_show = UDIAG_SHOW_PEER;
  request.body.udiag_cookie[0] = request.body.udiag_cookie[1] = UINT32_MAX;  // Any.
  struct {
    nlmsghdr header;
    unix_diag_msg body;
    nlattr attribute;
    uint32_t peer;
  } reply = {};
  const Descriptor kernel(
      internal::sys::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  if (internal::sys::send(kernel.get(), &request, sizeof request, 0) < 0 ||
      internal::sys::recvfrom(kernel.get(), &reply, sizeof reply, MSG_DONTWAIT, nullptr, nullptr) <
          0 ||
      reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY || reply.body.udiag_type != SOCK_STREAM) {
    return std::nullopt;
  }
  if (reply.body.udiag_state == TCP_LISTEN) return Endpoint{Endpoint::Kind::kNewClient, socket};
  if (reply.attribute.nla_type != UNIX_DIAG_PEER) return std::nullopt;
  return Endpoint{Endpoint::Kind::kSocket, reply.peer};
}

// A socket's timeout is not among a call's arguments, so we ask a copy of the descriptor.
bool may_time_out(pid_t process, int fd, Direction direction) {
  const Descriptor handle(static_cast<int>(TENSAN_SYSCALL(pidfd_open, process, 0)));
  const Descriptor copy(static_cast<int>(TENSAN_SYSCALL(pidfd_getfd, handle.get(), fd, 0)));
  timeval limit = {};
  socklen_t size = sizeof limit;
  return getsockopt(copy.get(), SOL_SOCKET, direction == Direction::kIn ? SO_RCVTIMEO : SO_SNDTIMEO,
                    &limit, &size) != 0 ||
         limit.tv_sec + limit.tv_usec > 0;
}

}  // namespace

std::optional<Endpoint> far_end(pid_t process, int fd, Direction direction) {
  std::error_code error;
  const std::string target = fs::read_symlink(fmt::format("/proc/{}/fd/{}", process, fd), error);
  if (const std::optional<ino_t> pipe = inode_in(target, "pipe:[")) {
    return Endpoint{
        direction == Direction::kIn ? Endpoint::Kind::kPipeWriter : Endpoint::Kind::kPipeReader,
        *pipe};
  }
  const std::optional<ino_t> socket = inode_in(target, "socket:[");
  const std::optional<Endpoint> peer = socket ? peer_of(*socket) : std::nullopt;
  return peer && !may_time_out(process, fd, direction) ? peer : std::nullopt;
}

bool Holders::can_see(pid_t process) {
  std::error_code error;
  std::ignore = fs::read_symlink(fmt::format("/proc/{}/cwd", process), error);
  return error != std::errc::permission_denied;
}

// A link's own permissions show how the descriptor was opened.
void Holders::read_descriptors(pid_t process) {
  std::error_code error;
  for (fs::directory_iterator next(fmt::format("/proc/{}/fd", process), error), end;
       !error && next != end; next.increment(error)) {
    std::error_code closed;
    const std::string target = fs::read_symlink(*next, closed);
    struct stat file = {};
    if (const std::optional<ino_t> pipe = inode_in(target, "pipe:[")) {
      const fs::perms access = fs::symlink_status(*next, closed).permissions();
      if ((access & fs::perms::owner_read) != fs::perms::none)
        holders_[{Endpoint::Kind::kPipeReader, *pipe}].insert(process);
      if ((access & fs::perms::owner_write) != fs::perms::none)
        holders_[{Endpoint::Kind::kPipeWriter, *pipe}].insert(process);
    } else if (const std::optional<ino_t> socket = inode_in(target, "socket:[")) {
      holders_[{Endpoint::Kind::kSocket, *socket}].insert(process);
    } else if ((target.starts_with("/memfd:") || target.starts_with("/dev/shm/")) &&
               internal::sys::stat(next->path().c_str(), &file) == 0) {
      const std::string device =
          fmt::format("{:02x}:{:02x}", major(file.st_dev), minor(file.st_dev));
      holders_[{Endpoint::Kind::kMemory, file.st_ino, device}].insert(process);  // It could map it.
    }
  }
}

const std::set<pid_t>& Holders::of(const Endpoint& endpoint) {
  if (!std::exchange(has_read_descriptors_, true)) {
    for (const pid_t process : processes_) read_descriptors(process);
  }
  if (endpoint.kind == Endpoint::Kind::kMemory && !std::exchange(has_read_mappings_, true)) {
    for (const pid_t process : processes_) {
      const Mappings mappings(process);
      for (const SharedMapping& each : mappings.shared())
        holders_[Endpoint::of(each)].insert(process);
    }
  }
  return holders_[endpoint];
}

}  // namespace tensan::checker
