#include "tensan/diag/report/output.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <memory>

#include "tensan/diag/embedding.h"
#include "tensan/diag/fail.h"
#include "tensan/diag/lazy.h"
#include "tensan/diag/options_internal.h"
#include "tensan/diag/system.h"
#include "tensan/diag/text.h"
#include "tensan/diag/text_file.h"

namespace tensan::internal {
namespace {

constinit OwnerLock report_lock;
constinit int diverted_text_fd = -1;
constinit int diverted_json_fd = -1;
constinit std::atomic<void (*)()> queueing_hook{nullptr};

int open_to_append(const char* path) {
  return open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
}

void complain(const char* path) {
  const char* reason = strerrordesc_np(errno);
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

Suppressions read_suppressions(const std::string& path) {
  try {
    return Suppressions(read_text_file(path, Suppressions::kMaxFileBytes));
  } catch (const Error& error) {
    throw error.in_context("suppressions file " + quote(path));
  }
}

std::unique_ptr<ReportSettings> load_settings(const Options& given) {
  auto settings = std::make_unique<ReportSettings>();
  const char* search_path = std::getenv("PATH");
  settings->search_path = search_path != nullptr ? search_path : "/usr/bin";
  settings->colour_allowed = environment_allows_colour();
  if (!given.suppressions.empty()) settings->suppressions = read_suppressions(given.suppressions);
  if (!given.log_path.empty() && given.log_path != "stderr") {
    settings->log_path = given.log_path == "stdout" ? given.log_path : absolute(given.log_path);
  }
  if (!given.json_path.empty()) {
    settings->json_path = absolute(given.json_path);
    const int fd = open_to_append(settings->json_path.c_str());
    if (const int code = errno; fd < 0) {
      fail("cannot write to json_path {}: {}", quote(given.json_path), errno_text(code));
    }
    close(fd);
  }
  return settings;
}

// A report takes several writes, and other processes write to the same place.
// Returns false if one of them still has it.
bool lock_for_report(int fd) {
  const Deadline deadline(report_timeout_seconds() / 2);
  while (flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    if (deadline.passed()) return false;
    pause_briefly();
  }
  return true;
}

// A process keeps the launcher's text channel while it looks up names, and any number may be in
// line. So the patience is for each holder, and outlasts its symbolizer's.
void wait_for_turn(int channel) {
  constexpr int kTriesPerHolder = 3;
  std::atomic<uint32_t>& turns = *embedding.report_turns;
  for (int tries = 0; tries < kTriesPerHolder;) {
    const uint32_t turn = turns;
    if (lock_for_report(channel)) return void(++turns);
    if (const auto hook = queueing_hook.load()) hook();
    tries = turns == turn ? tries + 1 : 0;
  }
}

// Closing alone would not do if a child has inherited the descriptor meanwhile.
void unlock_and_close(int fd) {
  flock(fd, LOCK_UN);
  close(fd);
}

int open_channel(Channel channel) { return has_launcher() ? embedding.open_channel(channel) : -1; }

template <class Write>
void write_locked(int fd, const Write& write) {
  lock_for_report(fd);
  FileWriter out(fd);
  write(out);
  out.flush();
  unlock_and_close(fd);
}

template <class Write>
void append_to_json_file(const Write& write) noexcept {
  if (const int fd = open_channel(Channel::kJson); fd >= 0) write_locked(fd, write);
  const std::string& path = report_settings().json_path;
  if (path.empty()) return;
  const int fd = reports_are_diverted() ? dup(diverted_json_fd) : open_to_append(path.c_str());
  fd >= 0 ? write_locked(fd, write) : complain(path.c_str());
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
  if (log_path == "stdout") fd_ = STDOUT_FILENO;
  if (reports_are_diverted()) fd_ = diverted_text_fd;
  if (const int channel = log_path.empty() ? open_channel(Channel::kText) : -1; channel >= 0) {
    wait_for_turn(channel);
    fd_ = channel;
    is_channel_ = true;
  }
  if (log_path.empty() || log_path == "stdout" || reports_are_diverted()) return;

  path_.print("{}.{}", log_path, getpid());
  const int fd = open_to_append(path_.c_str());
  is_file_ = fd >= 0;
  if (is_file_) {
    fd_ = fd;
  } else {
    complain(path_.c_str());
  }
}

Log::~Log() {
  if (is_file_ || is_channel_) unlock_and_close(fd_);
}

bool Log::colour() const {
  return report_settings().colour_allowed &&
         (is_channel_ ? embedding.launcher_has_terminal : isatty(fd_) == 1);
}

void call_while_queueing(void (*hook)()) noexcept { queueing_hook = hook; }

bool has_launcher() noexcept { return embedding.open_channel != nullptr; }

void tell_launcher(FindingKind kind) noexcept {
  if (has_launcher()) embedding.count_finding(kind);
}

void append_json(const Report& report, const Symbols& symbols) noexcept {
  append_to_json_file([&](Writer& out) { write_json(out, report, symbols); });
}

void append_json(std::string_view lines) noexcept {
  append_to_json_file([&](Writer& out) { out.write(lines); });
}

void divert_reports(int text_fd, int json_fd) noexcept {
  diverted_text_fd = text_fd;
  diverted_json_fd = json_fd;
}

bool reports_are_diverted() noexcept { return diverted_text_fd >= 0; }

}  // namespace tensan::internal
