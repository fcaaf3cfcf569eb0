#include "tensan/checker/interpose/runtime/launcher.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "tensan/base/sys.h"
#include "tensan/base/system/clock.h"
#include "tensan/base/text/scan.h"
#include "tensan/base/text/text.h"
#include "tensan/checker/interpose/runtime/interpose.h"
#include "tensan/checker/interpose/runtime/session.h"
#include "tensan/diag/crash/last_words.h"
#include "tensan/diag/embedding.h"

namespace tensan::checker {
namespace {

constinit Board* shared_board = nullptr;
constinit internal::Launcher launcher = {};
constinit size_t address_hash = 0;
constinit bool is_launch_removed = false;
constinit std::atomic<uint32_t> observer_id{0};
constinit thread_local bool holds_reports = false;

int open_by_path(std::string_view path, ino_t inode) {
  const std::string name(path);
  struct stat status = {};
  return internal::sys::stat(name.c_str(), &status) == 0 && status.st_ino == inode
             ? internal::sys::open(name.c_str(), O_RDWR | O_CLOEXEC)
             : -1;
}

int receive_descriptor(int socket) {
  constexpr double kPatienceSeconds = 10;  // The launcher may be stopped, or blocked on its output.
  const internal::Deadline deadline(kPatienceSeconds);
  pollfd request = {socket, POLLIN, 0};
  while (internal::sys::poll(&request, 1, deadline.milliseconds_left()) < 0 && errno == EINTR) {
  }
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control = {};
  msghdr message = {};
  message.msg_control = control.data();
  message.msg_controllen = control.size();
  if (internal::sys::recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) < 0) return -1;
  const cmsghdr* const header = CMSG_FIRSTHDR(&message);
  int fd = -1;
  if (header != nullptr && header->cmsg_type == SCM_RIGHTS)
    std::memcpy(&fd, CMSG_DATA(header), sizeof fd);
  return fd;
}

int ask_by_socket(std::string_view name, std::string_view secret) {
  const int own = internal::sys::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  if (own < 0) return -1;
  sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = {}};
  const auto* const generic = reinterpret_cast<const sockaddr*>(&address);
  const size_t length = name.copy(address.sun_path + 1, sizeof address.sun_path - 1);
  // Binding without a name has the kernel choose one, for the answer to go to.
  const bool has_asked =
      ::bind(own, generic, sizeof(sa_family_t)) == 0 &&
      internal::sys::connect(own, generic,
                             static_cast<socklen_t>(sizeof(sa_family_t) + 1 + length)) == 0 &&
      internal::sys::send(own, secret.data(), secret.size(), MSG_NOSIGNAL) >= 0;
  const int fd = has_asked ? receive_descriptor(own) : -1;
  internal::sys::close(own);
  return fd;
}

Board* map_board(std::string_view address) {
  const auto inode =
      static_cast<ino_t>(internal::parse_integer(internal::take_field(address, ':')).value_or(0));
  const std::string_view path = internal::take_field(address, ':');
  const std::string_view socket_name = internal::take_field(address, ':');
  int fd = open_by_path(path, inode);
  if (fd < 0 && !socket_name.empty()) fd = ask_by_socket(socket_name, /*secret=*/address);
  if (fd < 0) return nullptr;

  struct stat status = {};
  void* memory = MAP_FAILED;
  if (internal::sys::fstat(fd, &status) == 0 && status.st_ino == inode &&
      status.st_size > off_t{sizeof(Board)}) {
    struct flock lock = {};
    lock.l_type = F_RDLCK;
    internal::sys::fcntl(fd, F_OFD_SETLK, &lock);
    memory = internal::sys::mmap(nullptr, static_cast<size_t>(status.st_size),
                                 PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  }
  internal::sys::close(fd);
  return memory != MAP_FAILED ? static_cast<Board*>(memory) : nullptr;
}

bool is_listening() { return shared_board->is_launcher_listening(); }

void count_finding(internal::Severity severity) {
  Board& counts = *shared_board;
  ++(severity == internal::Severity::kError
         ? (holds_reports ? counts.held_errors : counts.errors)
         : (holds_reports ? counts.held_warnings : counts.warnings));
}

uint32_t begin_message() { return shared_board->mailbox.begin_message(holds_reports); }

// Waits for room in the mailbox.
Mailbox::Receipt post(uint32_t message, internal::Channel channel, std::string_view text,
                      bool is_last) {
  const Mailbox::Sender sender = {getpid(), observer_id};
  Mailbox::Receipt receipt;
  while (is_listening() &&
         (receipt = shared_board->mailbox.post(message, channel, text, is_last, sender)).ticket ==
             0) {
    internal::pause_briefly();
  }
  return receipt;
}

bool send_piece(uint32_t message, internal::Channel channel, std::string_view text, bool is_last) {
  const Mailbox::Receipt receipt = post(message, channel, text, is_last);
  // Wait for delivery, so that the report appears before whatever the program prints next.
  // An observer shows it later anyway.
  const internal::Deadline deadline(1);
  while (is_last && observer_id == 0 && receipt.ticket != 0 &&
         !shared_board->mailbox.is_delivered(receipt) && is_listening() && !deadline.passed()) {
    internal::pause_briefly();
  }
  return receipt.ticket != 0;
}

bool send_text(uint32_t message, internal::Channel channel, const char* text, size_t size,
               bool is_last) {
  const OwnWork own_work;
  for (; size > Mailbox::kPieceBytes; size -= Mailbox::kPieceBytes, text += Mailbox::kPieceBytes)
    send_piece(message, channel, {text, Mailbox::kPieceBytes}, /*is_last=*/false);
  return send_piece(message, channel, {text, size}, is_last);
}

// Tries AT_EXECFN and then the process's name. The loader changes AT_EXECFN when it is itself the
// program that was started.
bool remove_own_launch() {
  const auto* const file = reinterpret_cast<const char*>(getauxval(AT_EXECFN));  // NOLINT(*-to-ptr)
  std::array<char, 16> name = {};
  return (file != nullptr && shared_board->launches.remove(file)) ||
         (internal::sys::prctl(PR_GET_NAME, name.data()) == 0 &&
          shared_board->launches.remove(name.data()));
}

// An observer shows a fault once in each step, and goes on after those that cannot hang it.
uint32_t observers_step() {
  return is_observed() ? shared_board->observers.slot(observer_id).steps.load() : 0;
}
bool observer_goes_on_after(internal::FindingKind kind) {
  return is_observed() &&
         (kind.name.starts_with("blas-") ||
          internal::is_any(kind.name, {internal::kHeapOverflow.name, internal::kUseAfterFree.name,
                                       internal::kEnvWriteAtFork.name}));
}

}  // namespace

void join_launcher() {
  const char* const address = std::getenv(internal::kLauncherVariable);
  shared_board = address != nullptr ? map_board(address) : nullptr;
  if (shared_board == nullptr) return;
  address_hash = std::hash<std::string_view>()(address);
  ++shared_board->programs;
  is_launch_removed = remove_own_launch();

  const auto* const suppressions_path = reinterpret_cast<const char*>(shared_board + 1);
  launcher = {.is_listening = is_listening,
              .count_finding = count_finding,
              .note_crash_reported = internal::note_death_explained,
              .begin_message = begin_message,
              .send = send_text,
              .standard_error = shared_board->standard_error,
              .suppressions_path = suppressions_path,
              .suppressions = suppressions_path + std::strlen(suppressions_path) + 1};
  internal::embedding.launcher = &launcher;
  internal::embedding.current_step = observers_step;
  internal::embedding.goes_on_after = observer_goes_on_after;
  if (const char* const id = std::getenv(kObserverVariable))
    observer_id = static_cast<uint32_t>(internal::parse_integer(id).value_or(0));
}

void join_as_script(const char* path) {
  if (shared_board != nullptr && !is_launch_removed) shared_board->launches.remove(path);
}

Board* board() { return shared_board; }

bool is_first_process() { return shared_board != nullptr && shared_board->program_id == getpid(); }

void set_observer(uint32_t id) { observer_id = id; }
uint32_t own_observer() { return observer_id; }
bool is_observed() { return observer_id != 0 && is_listening(); }

void send_notice(Notice notice, std::string_view subject) {
  std::array<char, Mailbox::kPieceBytes> text;
  text[0] = static_cast<char>(notice);
  const size_t size = 1 + subject.copy(&text[1], text.size() - 1);
  post(shared_board->mailbox.begin_message(/*is_held=*/false), internal::Channel::kObserver,
       {text.data(), size}, /*is_last=*/true);
}

void hold_reports(bool hold) { holds_reports = hold && shared_board != nullptr && is_listening(); }
bool are_reports_held() { return holds_reports; }

bool is_own_launcher(std::string_view address) {
  return std::hash<std::string_view>()(address) == address_hash;
}

}  // namespace tensan::checker

// Hides the launcher: a program that signals or watches its parent means whoever
// started the launcher.
TENSAN_EXPORT pid_t getppid() noexcept {
  using namespace tensan::checker;
  const pid_t parent = TENSAN_NEXT(getppid)();
  return is_first_process() && parent == board()->launcher_id ? board()->launchers_parent.load()
                                                              : parent;
}

// This is kLauncherSymbol.
TENSAN_EXPORT const tensan::internal::Launcher* tensan_launcher_v1() {
  tensan::checker::start_session();
  return tensan::internal::embedding.launcher;
}
