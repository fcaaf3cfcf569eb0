#include "tensan/base/system/process_tree.h"

#include <fmt/format.h>
#include <sys/prctl.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "tensan/base/sys.h"
#include "tensan/base/system/clock.h"
#include "tensan/base/system/thread.h"
#include "tensan/base/text/text.h"

namespace tensan::internal {
namespace {

// The processes or threads that have a folder in `parent`.
std::vector<pid_t> list_numbered_folders(const std::filesystem::path& parent) {
  std::vector<pid_t> found;
  std::error_code error;
  for (std::filesystem::directory_iterator next(parent, error), end; !error && next != end;
       next.increment(error)) {
    if (const std::optional<int64_t> id = parse_integer(next->path().filename().string()))
      found.push_back(static_cast<pid_t>(*id));
  }
  return found;
}

// One that has just gone has no fields.
std::vector<Descendant> read_numbered_folders(const std::filesystem::path& parent) {
  std::vector<Descendant> found;
  for (const pid_t id : list_numbered_folders(parent)) {
    ProcessStatus& status = found.emplace_back(Descendant{id, {}}).status;
    std::ifstream file(parent / std::to_string(id) / "status");
    for (std::string line; std::getline(file, line);) {
      std::string_view value = line;
      const std::string_view key = take_field(value, ':');
      status.emplace(key, trim(value));
    }
  }
  return found;
}

}  // namespace

pid_t id_of(ProcessStatus& status) {
  return static_cast<pid_t>(parse_integer(status["Pid"]).value_or(0));
}

bool has_signal(const std::string& mask, int signal) {
  return (std::strtoull(mask.c_str(), nullptr, 16) >> (signal - 1)) % 2 == 1;
}

pid_t parent_of(pid_t process) noexcept {
  constexpr std::string_view kField = "\nPPid:\t";
  std::array<char, 512> buffer;
  std::string_view status = read_thread_file(process, "status", buffer, process);
  const size_t field = status.find(kField);
  if (field == std::string_view::npos) return 0;
  status.remove_prefix(field + kField.size());
  return static_cast<pid_t>(parse_integer(take_field(status, '\n')).value_or(0));
}

std::string name_of(pid_t process) {
  std::array<char, 32> buffer;
  return std::string(trim(read_thread_file(process, "comm", buffer, process)));
}

std::vector<pid_t> all_processes() { return list_numbered_folders("/proc"); }

void adopt_orphans() { sys::prctl(PR_SET_CHILD_SUBREAPER, 1); }

std::vector<Descendant> descendants(pid_t spared) {
  std::multimap<std::string, Descendant> by_parent;
  for (Descendant& process : read_numbered_folders("/proc")) {
    const bool has_ended =
        process.status["State"].starts_with('Z') && process.status["Threads"] == "1";
    const std::string parent = process.status["PPid"];
    if (!has_ended && process.id != spared) by_parent.emplace(parent, std::move(process));
  }
  std::vector<Descendant> found = {{getpid(), {}}};
  for (size_t i = 0; i < found.size(); ++i) {
    const auto [first, end] = by_parent.equal_range(std::to_string(found[i].id));
    for (auto child = first; child != end; ++child) found.push_back(child->second);
  }
  found.erase(found.begin());
  return found;
}

std::vector<ProcessStatus> threads_of(pid_t process) {
  std::vector<ProcessStatus> threads;
  for (Descendant& thread : read_numbered_folders(fmt::format("/proc/{}/task", process)))
    threads.push_back(std::move(thread.status));
  return threads;
}

void kill_descendants(const Deadline& deadline, const std::function<void()>& pause, pid_t spared) {
  for (std::vector<Descendant> left; !(left = descendants(spared)).empty() && !deadline.passed();
       pause()) {
    for (const Descendant& process : left) sys::kill(process.id, SIGKILL);
  }
}

}  // namespace tensan::internal
