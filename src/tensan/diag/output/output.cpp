#include "tensan/diag/output/output.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <memory>

#include "tensan/base/sync/lazy.h"
#include "tensan/base/sync/owner_lock.h"
#include "tensan/base/sys.h"
#include "tensan/base/system/clock.h"
#include "tensan/base/text/text.h"
#include "tensan/diag/embedding.h"
#include "tensan/diag/fail.h"
#include "tensan/diag/files/text_file.h"
#include "tensan/diag/options_internal.h"
#include "tensan/findings/json.h"

namespace tensan::internal {
namespace {

constinit OwnerLock report_lock;
constinit int diverted_text_fd = -1;
constinit int diverted_json_fd = -1;

int open_to_append(const char* path) {
  return sys::open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
}

void complain(std::string_view path, int error) {
  const char* reason = strerrordesc_np(error);
  FileWriter out(STDERR_FILENO);
  out.write("tensan: cannot write to ");
  out.write_quoted(path);
  out.print(": {}\n", reason != nullptr ? reason : "unknown error");
}

std::string absolute(const std::string& path) {
  std::error_code error;
  const std::filesystem::path result = std::filesystem::absolute(path, error);
  return error ? path : result.string();
}

bool environment_allows_colour() {
  const char* no_colour = std::getenv("NO_COLOR");
  const char* terminal = std::getenv("TERM");
  return (no_colour == nullptr || *no_colour == '\0') &&
         (terminal == nullptr || std::string_view(terminal) != "dumb");
}

const Launcher* find_launcher() {
  if (embedding.launcher != nullptr || std::getenv(kLauncherVariable) == nullptr)
    return embedding.launcher;
  auto* const find = reinterpret_cast<const Launcher* (*)()>(dlsym(RTLD_DEFAULT, kLauncherSymbol));
  // Clear our error, so that the program's dlerror() does not see it.
  if (find == nullptr) dlerror();
  return find != nullptr ? find() : nullptr;
}

void read_suppressions(const std::string& path, ReportSettings& settings) {
  try {
    const Launcher* const launcher = settings.launcher;
    settings.suppressions_text = launcher != nullptr && path == launcher->suppressions_path
                                     ? launcher->suppressions
                                     : read_text_file(path, Suppressions::kMaxFileBytes);
    settings.suppressions = Suppressions(settings.suppressions_text);
  } catch (const Error& error) {
    throw error.in_context("suppressions file " + quote(path));
  }
}

std::unique_ptr<ReportSettings> load_settings(const Options& given) {
  auto settings = std::make_unique<ReportSettings>();
  const char* search_path = std::getenv("PATH");
  settings->search_path = search_path != nullptr ? search_path : "/usr/bin";
  settings->colour_allowed = environment_allows_colour();
  settings->launcher = find_launcher();
  if (!given.suppressions.empty()) read_suppressions(given.suppressions, *settings);
  if (!given.log_path.empty() && given.log_path != "stderr") {
    settings->log_path = given.log_path == "stdout" ? given.log_path : absolute(given.log_path);
  }
  if (!given.json_path.empty()) {
    settings->json_path = absolute(given.json_path);
    const int fd = open_to_append(settings->json_path.c_str());
    if (const int code = errno; fd < 0) {
      fail("cannot write to json_path {}: {}", quote(given.json_path), errno_text(code));
    }
    sys::close(fd);
  }
  return settings;
}

// Locks the file, because one line takes several writes and other processes append to it too.
void lock_for_report(int fd) {
  const Deadline deadline(report_timeout_seconds() / 2);
  while (sys::flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK && !deadline.passed())
    pause_briefly();
}

// Unlocks explicitly: closing would not release the lock if a child has inherited the descriptor.
void unlock_and_close(int fd) {
  sys::flock(fd, LOCK_UN);
  sys::close(fd);
}

// Null if reports are diverted: the parent then decides which of them the launcher gets.
const Launcher* listening_launcher() {
  const Launcher* const launcher = report_settings().launcher;
  return launcher != nullptr && !reports_are_diverted() && launcher->is_listening() ? launcher
                                                                                    : nullptr;
}

bool shares_standard_error(const Launcher& launcher) {
  struct stat own = {};
  return sys::fstat(STDERR_FILENO, &own) == 0 && own.st_dev == launcher.standard_error.device &&
         own.st_ino == launcher.standard_error.inode;
}

// Sends one JSON message to the launcher. The destructor ends the message.
class JsonSender final : WriterStorage<4096>, public Writer {
 public:
  explicit JsonSender(const Launcher& launcher)
      : Writer(all()), launcher_(launcher), message_(launcher.begin_message()) {}
  ~JsonSender() { send(/*is_last=*/true); }

 private:
  void flush() override { send(/*is_last=*/false); }
  void send(bool is_last) {
    launcher_.send(message_, Channel::kJson, buffered().data(), buffered().size(), is_last);
    clear();
  }

  const Launcher& launcher_;
  const uint32_t message_;
};

// Returns 0 or an errno value.
template <class Write>
int write_locked(int fd, const Write& write) {
  lock_for_report(fd);
  FileWriter out(fd);
  write(out);
  out.flush();
  unlock_and_close(fd);
  return out.error();
}

template <class Write>
void append_to_json_file(const Write& write) noexcept {
  if (const Launcher* const launcher = listening_launcher()) {
    JsonSender out(*launcher);
    write(out);
  }
  const std::string& path = report_settings().json_path;
  if (path.empty() && !reports_are_diverted()) return;
  const int fd = reports_are_diverted() ? sys::dup(diverted_json_fd) : open_to_append(path.c_str());
  if (const int error = fd >= 0 ? write_locked(fd, write) : errno) complain(path, error);
}

}  // namespace

const ReportSettings& report_settings() noexcept {
  constinit static Lazy<ReportSettings> instance;
  return instance.get_or_default([] {
    try {
      return load_settings(options());
    } catch (const Error& error) {
      refuse_options(error.what());
    }
  });
}

ReportLock::ReportLock() noexcept {
  constexpr int kTimeoutsPerReport = 4;
  const HiddenFromTsan hidden;
  taken_ = report_lock.claim(Deadline(kTimeoutsPerReport * report_timeout_seconds()));
}

ReportLock::~ReportLock() {
  const HiddenFromTsan hidden;
  if (taken_) report_lock.release();
}

Log::Log() noexcept : fd_(STDERR_FILENO) {
  const std::string& log_path = report_settings().log_path;
  if (reports_are_diverted()) {
    fd_ = diverted_text_fd;
  } else if (log_path == "stdout") {
    fd_ = STDOUT_FILENO;
  } else if (!log_path.empty()) {
    path_.print("{}.{}", log_path, getpid());
    const int fd = open_to_append(path_.c_str());
    is_file_ = fd >= 0;
    is_file_ ? void(fd_ = fd) : complain(path_.view(), errno);
  }

  const Launcher* const launcher = fd_ == STDERR_FILENO ? listening_launcher() : nullptr;
  if (launcher != nullptr && (launcher_sets_status() || !shares_standard_error(*launcher))) {
    launcher_ = launcher;
    message_ = launcher->begin_message();
  }
}

Log::~Log() {
  if (is_file_) sys::close(fd_);
  if (launcher_ != nullptr) launcher_->send(message_, Channel::kText, "", 0, /*is_last=*/true);
}

void Log::write(std::string_view text) const {
  const bool is_sent =
      launcher_ != nullptr &&
      launcher_->send(message_, Channel::kText, text.data(), text.size(), /*is_last=*/false);
  if (is_sent && embedding.launcher != nullptr) return;
  if (const int error = write_to_file(fd_, text); error != 0 && is_file_) {
    complain(path_.view(), error);
    write_to_file(STDERR_FILENO, text);
  }
}

bool Log::colour() const {
  if (!report_settings().colour_allowed) return false;
  if (launcher_ == nullptr) return isatty(fd_) == 1;
  return launcher_->standard_error.is_terminal && (launcher_sets_status() || isatty(fd_) == 1);
}

void LogWriter::flush() {
  if (buffered().empty()) return;
  log_ != nullptr ? log_->write(buffered()) : void(write_to_file(STDERR_FILENO, buffered()));
  clear();
}

void tell_launcher(FindingKind kind) noexcept {
  if (const Launcher* const launcher = listening_launcher()) launcher->count_finding(kind.severity);
}

bool launcher_sets_status() noexcept {
  return embedding.launcher != nullptr && embedding.launcher->is_listening();
}

void append_json(const FindingView& finding, const Symbols& symbols) noexcept {
  append_to_json_file([&](Writer& out) { write_json_line(out, finding, symbols); });
}

void append_json(std::string_view lines) noexcept {
  for (std::string_view rest = lines; !rest.empty();) {
    const bool is_error = take_field(rest, '\n').find(R"("severity":"error")") != rest.npos;
    tell_launcher({.name = {}, .severity = is_error ? Severity::kError : Severity::kWarning});
  }
  append_to_json_file([&](Writer& out) { out.write(lines); });
}

void divert_reports(int text_fd, int json_fd) noexcept {
  diverted_text_fd = text_fd;
  diverted_json_fd = json_fd;
}

bool reports_are_diverted() noexcept { return diverted_text_fd >= 0; }

}  // namespace tensan::internal
