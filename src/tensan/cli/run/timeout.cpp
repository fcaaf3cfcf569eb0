#include "tensan/cli/run/timeout.h"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <vector>

#include "tensan/cli/run/witness.h"
#include "tensan/diag/options_internal.h"
#include "tensan/diag/text.h"

namespace tensan::cli {
namespace {

using Status = std::map<std::string, std::string>;

// Empty if the process or thread has gone.
Status read_status(const std::filesystem::path& folder) {
  Status status;
  std::ifstream file(folder / "status");
  for (std::string line; std::getline(file, line);) {
    std::string_view value = line;
    const std::string_view key = internal::take_field(value, ':');
    status.emplace(key, internal::trim(value));
  }
  return status;
}

std::vector<std::filesystem::path> numbered_folders(const std::filesystem::path& parent) {
  std::vector<std::filesystem::path> folders;
  std::error_code error;
  for (std::filesystem::directory_iterator next(parent, error), end; !error && next != end;
       next.increment(error)) {
    if (internal::parse_integer(next->path().filename().string())) folders.push_back(next->path());
  }
  return folders;
}

struct Process {
  pid_t id;
  std::filesystem::path folder;
  Status status;
};

// Parents come before their children. Those that have ended are left out.
std::vector<Process> descendants() {
  std::multimap<std::string, Process> by_parent;
  for (const std::filesystem::path& folder : numbered_folders("/proc")) {
    Status status = read_status(folder);
    const bool has_ended = status["State"].starts_with('Z') && status["Threads"] == "1";
    const std::string parent = status["PPid"];
    if (!has_ended && std::stoi(folder.filename()) != Witness::process())
      by_parent.emplace(parent, Process{std::stoi(folder.filename()), folder, std::move(status)});
  }
  std::vector<Process> found = {{getpid(), {}, {}}};
  for (size_t i = 0; i < found.size(); ++i) {
    for (auto [child, end] = by_parent.equal_range(std::to_string(found[i].id)); child != end;
         ++child) {
      found.push_back(child->second);
    }
  }
  found.erase(found.begin());
  return found;
}

bool has_timeout_signal(const std::string& mask) {
  return (std::strtoull(mask.c_str(), nullptr, 16) >> (preload::timeout_signal() - 1)) % 2 == 1;
}

bool can_answer(Process& process) {
  const auto accepts = [](const std::filesystem::path& thread) {
    return !has_timeout_signal(read_status(thread)["SigBlk"]);
  };
  return has_timeout_signal(process.status["SigCgt"]) &&
         std::ranges::any_of(numbered_folders(process.folder / "task"), accepts);
}

// Until none is left, since one may be forking.
void kill_descendants(Collector& collector) {
  const internal::Deadline deadline(internal::report_timeout_seconds());
  for (std::vector<Process> left; !(left = descendants()).empty() && !deadline.passed();
       collector.relay(5)) {
    for (const Process& process : left) kill(process.id, SIGKILL);
  }
}

}  // namespace

void adopt_orphans() { prctl(PR_SET_CHILD_SUBREAPER, 1); }

void end_hung_processes(Collector& collector) {
  constexpr double kTimeoutsForAnswers = 3;
  uint32_t asked = 0;
  std::string silent;
  for (Process& process : descendants()) {
    if (can_answer(process) && kill(process.id, preload::timeout_signal()) == 0) {
      ++asked;
      kill(process.id, SIGCONT);
    } else {
      silent += fmt::format("\n  process {} {}, {}", process.id,
                            internal::quote(process.status["Name"]), process.status["State"]);
    }
  }
  const internal::Deadline deadline(kTimeoutsForAnswers * internal::report_timeout_seconds());
  while (collector.board().hang_reports < asked && !deadline.passed()) collector.relay(10);
  kill_descendants(collector);
  if (silent.empty() && asked > 0 && collector.board().hang_reports >= asked) return;
  collector.report(internal::kHang,
                   fmt::format("the program was still running after the timeout of {:g} s, and not "
                               "all of it gave its stacks{}",
                               collector.board().timeout_s, silent),
                   "a process cannot if it is statically linked, blocks every signal, or was "
                   "started without our environment");
}

}  // namespace tensan::cli
