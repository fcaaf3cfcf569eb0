#include "tensan/report/write/alerts.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <set>
#include <sstream>
#include <tuple>

#include "tensan/report/checkout.h"
#include "tensan/report/signature.h"
#include "tensan/report/write/line_hash.h"

namespace tensan::reporting {
namespace {

bool is_open(const Group& group) { return group.status != Status::kFixed; }

class Repository {
 public:
  explicit Repository(const SourceTree& sources)
      : root_(sources.root()), checkout_(sources.root(), {}) {}

  // Whether the frame is in the repository. If the group quotes the frame's source, the log has
  // already shown the file to be the project's, so only the path is checked.
  bool contains(const Frame& frame, const Group& group) {
    const bool is_quoted = !group.source.lines.empty() && &frame == culprit_of(group.example);
    return checkout_.contains(is_quoted ? Frame{.file = frame.file} : frame) &&
           !is_in_build_folder(frame.file);
  }

  // Empty unless the file is the project's source code. Reads it afresh, because the cached copy
  // has lost its byte order mark, which GitHub hashes.
  std::string bytes_of(const std::string& file) {
    if (checkout_.source_of({.file = file}).empty()) return "";
    std::ostringstream bytes;
    bytes << std::ifstream(root_ / file, std::ios::binary).rdbuf();
    return bytes.str();
  }

  // Code scanning refuses a result without a file, so one that has no source points at its log.
  Frame place_in_log(const Group& group) const {
    if (group.seen_in.empty()) return {.file = "log"};
    const Origin& origin = group.seen_in[0];
    const std::string relative = std::filesystem::path(origin.log).lexically_relative(root_);
    const bool is_inside = !relative.empty() && !relative.starts_with("../");
    return {.file = is_inside ? relative : origin.log, .line = origin.line};
  }

 private:
  // What a build generates or downloads may be under the root, but is not in the repository.
  bool is_in_build_folder(const std::filesystem::path& file) {
    const std::filesystem::path folder = file.parent_path();
    if (folder.empty()) return false;
    const auto [entry, is_new] = build_folders_.try_emplace(folder);
    if (std::error_code error; is_new)
      entry->second =
          exists(root_ / folder / "CMakeCache.txt", error) || is_in_build_folder(folder);
    return entry->second;
  }

  std::filesystem::path root_;
  Checkout checkout_;
  std::map<std::string, bool> build_folders_;
};

Alert alert_for(const Group& group, Repository& repository) {
  Alert alert = {&group};
  for (const Stack& stack : group.example.stacks) {
    Alert::Path path = {&stack, {}};
    for (const Frame& frame : stack.frames) {
      if (repository.contains(frame, group)) path.frames.push_back(&frame);
    }
    if (!path.frames.empty()) alert.paths.push_back(std::move(path));
  }
  const Frame* culprit = culprit_of(group.example);
  const bool has_file = culprit != nullptr && !culprit->file.empty();
  if (!alert.paths.empty() && !(has_file && repository.contains(*culprit, group))) {
    alert.place = alert.paths[0].culprit();
  } else {
    alert.place = has_file ? *culprit : repository.place_in_log(group);
  }
  return alert;
}

// An alert with no source line to hash uses its group's fingerprint instead. So do all but the
// first of the alerts of one kind on one line, which code scanning would otherwise merge.
void set_line_hashes(std::vector<Alert>& alerts, Repository& repository) {
  std::map<std::string, std::vector<Alert*>> by_file;
  for (Alert& alert : alerts) by_file[alert.place.file].push_back(&alert);
  for (auto& [file, in_file] : by_file) {
    const std::string text = repository.bytes_of(file);
    const auto hashes = text.empty() ? std::vector<std::string>() : line_hashes(text);
    std::ranges::sort(in_file, {}, [](const Alert* each) { return each->group->fingerprint; });
    std::set<std::tuple<int64_t, std::string_view>> taken;
    for (Alert* alert : in_file) {
      const int64_t line = alert->place.line;
      const bool gets_hash = line > 0 && line <= std::ssize(hashes) &&
                             taken.emplace(line, alert->group->example.kind.name).second;
      alert->line_hash =
          gets_hash ? hashes[static_cast<size_t>(line - 1)] : alert->group->fingerprint;
    }
  }
}

}  // namespace

const Frame& Alert::Path::culprit() const {
  const auto own =
      std::ranges::find_if(frames, [](const Frame* frame) { return has_own_source(*frame); });
  return own != frames.end() ? **own : *frames[0];
}

std::vector<Alert> alerts_for(const GroupList& groups, const SourceTree& sources) {
  Repository repository(sources);
  std::vector<Alert> alerts;
  for (const Severity severity : {Severity::kError, Severity::kWarning}) {
    for (const Group& group : groups) {
      if (is_open(group) && group.example.kind.severity == severity && alerts.size() < kMostAlerts)
        alerts.push_back(alert_for(group, repository));
    }
  }
  set_line_hashes(alerts, repository);
  return alerts;
}

std::string describe_omitted_alerts(const GroupList& groups) {
  const auto count = static_cast<size_t>(std::ranges::count_if(groups, is_open));
  if (count <= kMostAlerts) return "";
  return fmt::format(
      "The SARIF file leaves out {} of {} findings, because GitHub keeps only {}. Errors come "
      "first.",
      count - kMostAlerts, count, kMostAlerts);
}

}  // namespace tensan::reporting
