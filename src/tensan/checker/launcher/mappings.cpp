#include "tensan/checker/launcher/mappings.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "tensan/base/sys.h"

namespace tensan::checker {

// System V memory is always shown as deleted. So is a named semaphore in the process that made it,
// since sem_open maps a temporary file and then links it to the name.
bool SharedMapping::has_name() const {
  if (!path.ends_with(" (deleted)") || path.starts_with("/SYSV")) return true;
  std::error_code error;
  for (std::filesystem::directory_iterator next("/dev/shm", error), end;
       path.starts_with("/dev/shm/") && !error && next != end; next.increment(error)) {
    struct stat file = {};
    if (internal::sys::stat(next->path().c_str(), &file) == 0 && file.st_ino == inode) return true;
  }
  return false;
}

Mappings::Mappings(pid_t process) {
  std::ifstream file(fmt::format("/proc/{}/maps", process));
  for (std::string line; std::getline(file, line);) {
    std::istringstream fields(line);
    SharedMapping mapping;
    char dash = 0;
    std::string access;
    fields >> std::hex >> mapping.range.begin >> dash >> mapping.range.end >> access;
    if (!access.ends_with('s')) continue;
    std::string offset;
    fields >> offset >> mapping.device >> std::dec >> mapping.inode >> std::ws;
    std::getline(fields, mapping.path);
    shared_.push_back(std::move(mapping));
  }
}

bool Mappings::has_board() const {
  return std::ranges::any_of(
      shared_, [](const SharedMapping& each) { return each.path.starts_with("/memfd:tensan"); });
}

const SharedMapping* Mappings::shared_by(const internal::BlockedCall& wait) const {
  const auto found = std::ranges::find_if(
      shared_, [&](const SharedMapping& each) { return each.range.contains(wait.futex()); });
  return wait.is_private() || found == shared_.end() ? nullptr : &*found;
}

}  // namespace tensan::checker
