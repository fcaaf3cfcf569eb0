#include "tensan/checker/launcher/board_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "tensan/base/sys.h"
#include "tensan/base/text/text.h"
#include "tensan/diag/fail.h"
#include "tensan/diag/output/output.h"

namespace tensan::checker {
namespace {

constexpr std::string_view kSharing = "cannot share memory with the program";

void require(bool has_succeeded) {
  if (!has_succeeded) internal::fail("{}: {}", kSharing, internal::errno_text(errno));
}

std::string random_word() {
  std::array<uint64_t, 2> bits = {};
  require(internal::sys::getrandom(bits.data(), sizeof bits, 0) == ssize_t{sizeof bits});
  return fmt::format("{:016x}{:016x}", bits[0], bits[1]);
}

void send_descriptor(int socket, sockaddr_un& to, socklen_t to_size, int fd) {
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof fd)> control = {};
  msghdr message = {};
  message.msg_name = &to;
  message.msg_namelen = to_size;
  message.msg_control = control.data();
  message.msg_controllen = control.size();
  cmsghdr* const header = CMSG_FIRSTHDR(&message);
  *header = {.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  std::memcpy(CMSG_DATA(header), &fd, sizeof fd);
  internal::sys::sendmsg(socket, &message, MSG_NOSIGNAL);
}

}  // namespace

BoardFile::BoardFile(const std::string& suppressions_path)
    : file_(keep_or_fail(internal::sys::memfd_create("tensan", MFD_ALLOW_SEALING), kSharing)) {
  const std::string tail =
      suppressions_path + '\0' + internal::report_settings().suppressions_text + '\0';
  require(internal::sys::fchmod(file_.get(), S_IRUSR | S_IWUSR) == 0);
  require(internal::sys::pwrite(file_.get(), tail.data(), tail.size(), sizeof(Board)) ==
          std::ssize(tail));
  require(internal::sys::fcntl(file_.get(), F_ADD_SEALS,
                               F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0);
  open_socket();
  void* const memory = internal::sys::mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE,
                                           MAP_SHARED, file_.get(), 0);
  require(memory != MAP_FAILED);
  board_ = static_cast<Board*>(memory);

  struct stat errors = {};
  internal::sys::fstat(STDERR_FILENO, &errors);
  board_->standard_error = {errors.st_dev, errors.st_ino, isatty(STDERR_FILENO) == 1};

  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  errno = pthread_mutex_init(&board_->held_while_listening, &attributes);
  // QEMU has no robust mutexes. Processes then cannot tell if the launcher is killed.
  if (errno == ENOTSUP) {
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_STALLED);
    errno = pthread_mutex_init(&board_->held_while_listening, &attributes);
  }
  pthread_mutexattr_destroy(&attributes);
  require(errno == 0);
  pthread_mutex_lock(&board_->held_while_listening);
}

BoardFile::~BoardFile() {
  stop_listening();
  internal::sys::munmap(board_, sizeof(Board));
}

// Failure is tolerated. Without the socket, a process of another user is listed as unchecked.
void BoardFile::open_socket() {
  const int fd = internal::sys::socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0);
  if (fd < 0) return;
  socket_ = keep_or_fail(fd, kSharing);
  const std::string name = "tensan-" + random_word();
  sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = {}};
  const size_t length = name.copy(address.sun_path + 1, name.size());
  if (internal::sys::bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address),
                          static_cast<socklen_t>(sizeof(sa_family_t) + 1 + length)) == 0) {
    socket_name_ = name;
  }
  secret_ = random_word();
}

std::string BoardFile::address() const {
  struct stat status = {};
  require(internal::sys::fstat(file_.get(), &status) == 0);
  return fmt::format("{}:{}:{}:{}", status.st_ino, path_for_others(file_), socket_name_, secret_);
}

// Any user can write to the socket, so each call handles a limited number of requests.
void BoardFile::answer_requests() const {
  constexpr int kMostRequests = 64;
  for (int i = 0; i < kMostRequests; ++i) {
    std::array<char, 64> request = {};
    sockaddr_un sender = {};
    socklen_t sender_size = sizeof sender;
    const ssize_t size =
        internal::sys::recvfrom(socket_.get(), request.data(), request.size(), 0,
                                reinterpret_cast<sockaddr*>(&sender), &sender_size);
    if (size < 0) return;
    if (std::string_view(request.data(), static_cast<size_t>(size)) != secret_) continue;
    // Open the file again for each process, because its lock belongs to the open file description.
    const int fd = internal::sys::open(path_for_others(file_).c_str(), O_RDWR | O_CLOEXEC);
    if (fd < 0) continue;
    send_descriptor(socket_.get(), sender, sender_size, fd);
    internal::sys::close(fd);
  }
}

bool BoardFile::is_in_use() const {
  struct flock lock = {};
  lock.l_type = F_WRLCK;
  return internal::sys::fcntl(file_.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

void BoardFile::stop_listening() {
  if (board_->is_launcher_listening()) pthread_mutex_unlock(&board_->held_while_listening);
  socket_ = Descriptor();
}

}  // namespace tensan::checker
