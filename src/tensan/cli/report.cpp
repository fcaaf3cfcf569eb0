// tensan report: groups the findings in logs.

#include <algorithm>
#include <array>
#include <cstdio>
#include <deque>
#include <filesystem>

#include "tensan/base/text/text.h"
#include "tensan/cli/commands.h"
#include "tensan/diag/fail.h"
#include "tensan/diag/options.h"
#include "tensan/report/fingerprint.h"
#include "tensan/report/json.h"
#include "tensan/report/read/log_files.h"
#include "tensan/report/sources.h"
#include "tensan/report/write/alerts.h"
#include "tensan/report/write/file.h"
#include "tensan/report/write/html.h"
#include "tensan/report/write/junit.h"
#include "tensan/report/write/sarif.h"

namespace tensan::cli {
namespace {

using reporting::GroupList;
using reporting::Output;
using reporting::SourceTree;

struct ReportFormat {
  std::optional<std::string> ReportArguments::* path;
  void (*write)(const GroupList&, const SourceTree&, const Output&);
};

template <auto Write>
void without_sources(const GroupList& groups, const SourceTree& /*sources*/, const Output& out) {
  Write(groups, out);
}

void write_junit_alone(const GroupList& groups, const Output& out) {
  reporting::write_junit(groups, {}, out);
}

constexpr auto kReportFormats = std::to_array<ReportFormat>({
    {&ReportArguments::json_path, without_sources<reporting::write_json_lines>},
    {&ReportArguments::html_path, without_sources<reporting::write_html>},
    {&ReportArguments::sarif_path, reporting::write_sarif},
    {&ReportArguments::junit_path, without_sources<write_junit_alone>},
});

// A folder of logs would have it among them on the next run.
void refuse_if_a_log(const std::string& path, const char* role, const reporting::LogFiles& logs) {
  namespace fs = std::filesystem;
  std::error_code error;
  const fs::path file = fs::weakly_canonical(fs::absolute(path, error), error);
  if (path == "-" || error || (fs::exists(file, error) && !fs::is_regular_file(file, error)))
    return;
  for (const std::string& folder : logs.folders) {
    if (!fs::equivalent(file.parent_path(), folder, error)) continue;
    internal::fail("{} is {}, so it cannot be in the folder of logs {}", internal::quote(path),
                   role, internal::quote(folder));
  }
  for (const reporting::LogFiles::File& log : logs.files) {
    if (fs::equivalent(file, log.path, error))
      internal::fail("{} is both a log and {}", internal::quote(path), role);
  }
}

// They are opened first, so that a bad path is refused before a long log is read.
class ReportFiles {
 public:
  ReportFiles(const ReportArguments& arguments, const reporting::LogFiles& logs) {
    for (const ReportFormat& format : kReportFormats) {
      const std::optional<std::string>& path = arguments.*format.path;
      if (!path) continue;
      refuse_if_a_log(*path, "an output", logs);
      const bool is_stdout = *path == "-" || *path == "/dev/stdout";
      const internal::AtomicFile& added = files_.emplace_back(is_stdout ? "/dev/stdout" : *path);
      const auto is_added = [&](const auto& file) { return file.replaces_same(added); };
      if (std::ranges::count_if(files_, is_added) > 1 || (is_stdout && takes_stdout_))
        internal::fail("{} is named as an output twice", internal::quote(*path));
      takes_stdout_ = takes_stdout_ || is_stdout;
      formats_.push_back(&format);
    }
  }

  bool takes_stdout() const { return takes_stdout_; }

  void write(const GroupList& groups, const SourceTree& sources) {
    for (size_t i = 0; i < files_.size(); ++i)
      reporting::fill(files_[i],
                      [&](const Output& out) { formats_[i]->write(groups, sources, out); });
    for (internal::AtomicFile& file : files_) file.commit();
  }

 private:
  std::deque<internal::AtomicFile> files_;
  std::vector<const ReportFormat*> formats_;
  bool takes_stdout_ = false;
};

}  // namespace

int run_report(const ReportArguments& arguments) {
  const SourceTree sources(arguments.source_root);
  std::optional<GroupList> baseline;
  if (arguments.baseline_path) baseline = reporting::read_baseline(*arguments.baseline_path);
  const reporting::LogFiles logs = reporting::find_logs(arguments.logs);
  if (baseline) refuse_if_a_log(*arguments.baseline_path, "the baseline", logs);
  ReportFiles files(arguments, logs);

  reporting::Groups found;
  const reporting::Omissions omissions = reporting::read_logs(logs, found);
  GroupList groups = found.take();
  // The errors that were read are worth reporting, but a pass needs everything to have been read.
  const bool has_error = std::ranges::any_of(groups, &reporting::Group::is_present_error);
  if (!has_error && !omissions.unread.empty()) throw Error(omissions.unread[0]);
  for (const auto& notes : {omissions.skipped, omissions.unread}) {
    for (const std::string& note : notes) std::fprintf(stderr, "tensan: %s\n", note.c_str());
  }
  sources.annotate(groups);
  if (baseline) reporting::compare_with_baseline(groups, *std::move(baseline));

  files.write(groups, sources);
  if (const std::string note = reporting::describe_omitted_alerts(groups);
      arguments.sarif_path && !note.empty()) {
    std::fprintf(stderr, "tensan: %s\n", note.c_str());
  }
  std::FILE* const terminal = files.takes_stdout() ? stderr : stdout;
  reporting::write_overview(
      groups, [&](std::string_view text) { std::fwrite(text.data(), 1, text.size(), terminal); });
  return has_error ? options().exitcode : 0;
}

}  // namespace tensan::cli
