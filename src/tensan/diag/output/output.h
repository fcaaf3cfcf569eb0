// Where reports go. Once report_settings() has been called, all of this is async-signal-safe.
#pragma once

#include <climits>
#include <string>

#include "tensan/base/sys.h"
#include "tensan/diag/launcher.h"
#include "tensan/diag/output/suppressions.h"
#include "tensan/findings/text.h"

namespace tensan::internal {

// The options that concern reports, checked and made independent of the working directory.
struct ReportSettings {
  std::string log_path;
  std::string json_path;
  std::string search_path;  // For the symbolizer. A signal handler cannot read the environment.
  bool colour_allowed = false;
  std::string suppressions_text;
  Suppressions suppressions;
  const Launcher* launcher = nullptr;
};

// The first call reads the suppressions and creates the JSON file. If it cannot, the process ends
// with a message and status 2.
const ReportSettings& report_settings() noexcept;

// Keeps one thread's report from running into another's. A thread may hold it more than once, and
// goes ahead without it if the holder seems stuck.
class ReportLock {
 public:
  ReportLock() noexcept;
  ReportLock(const ReportLock&) = delete;
  ReportLock& operator=(const ReportLock&) = delete;
  ~ReportLock();

 private:
  bool taken_ = false;
};

// The destination of text, open for the length of one report.
//
// Under `tensan run`, the checker's reports go to the launcher instead of standard error. Those of
// a program that links tensan go where they would have gone, and to the launcher as well if the
// program's standard error has been redirected.
class Log {
 public:
  Log() noexcept;
  Log(const Log&) = delete;
  Log& operator=(const Log&) = delete;
  ~Log();

  void write(std::string_view text) const;
  bool colour() const;

 private:
  FixedText<PATH_MAX> path_;
  int fd_;
  bool is_file_ = false;
  const Launcher* launcher_ = nullptr;  // Set only if the launcher is to get the text.
  uint32_t message_ = 0;
};

class LogWriter final : WriterStorage<4096>, public Writer {
 public:
  // Without a Log, it writes to standard error.
  explicit LogWriter(const Log* log) : Writer(all()), log_(log) {}
  ~LogWriter() { flush(); }

  void flush() override;

 private:
  const Log* const log_;
};

// Under `tensan run`, has the launcher count a finding. Call it for each one that is printed.
void tell_launcher(FindingKind kind) noexcept;
bool launcher_sets_status() noexcept;

// Writes the finding to json_path, if that is set, and to the launcher, if there is one.
void append_json(const FindingView& finding, const Symbols& symbols) noexcept;

// The same for JSON lines that other processes wrote. It also has the launcher count each line.
void append_json(std::string_view lines) noexcept;

// For a child process whose parent decides what to publish: text and JSON go to these descriptors,
// and the first error ends the process. Call it before starting any thread.
void divert_reports(int text_fd, int json_fd) noexcept;
bool reports_are_diverted() noexcept;

}  // namespace tensan::internal
