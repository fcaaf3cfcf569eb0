#include "tensan/cli/installation.h"

#include "tensan/base/text/text.h"
#include "tensan/diag/fail.h"

namespace tensan::cli {

namespace fs = std::filesystem;

const Part kCheckerLibrary = {"libtensan_checker.so", TENSAN_LIBDIR_FROM_BINDIR, "../lib",
                              "install tensan again, with all its files"};
const Part kNightlyProgram = {"tensan-nightly", TENSAN_LIBEXECDIR_FROM_BINDIR, "../libexec",
                              "pip leaves this command out, and so does a build without toml++"};
const Part kOperatorProgram = {
    "tensan-ops", TENSAN_LIBEXECDIR_FROM_BINDIR, "../libexec",
    "this command needs the operators, which pip and TENSAN_UP_TO=checker leave out"};
const Part kPythonProgram = {"tensan-python", TENSAN_LIBEXECDIR_FROM_BINDIR, "../libexec",
                             "install tensan again, with all its files"};

fs::path own_program() { return fs::read_symlink("/proc/self/exe"); }

std::optional<fs::path> look_for(const Part& part) {
  std::error_code error;
  const fs::path own_folder = fs::read_symlink("/proc/self/exe", error).parent_path();
  for (const char* folder : {part.installed, part.built}) {
    fs::path file = (own_folder / folder / part.name).lexically_normal();
    if (fs::exists(file, error)) return file;
  }
  return std::nullopt;
}

fs::path find(const Part& part) {
  if (const std::optional<fs::path> file = look_for(part)) return *file;
  const fs::path folder = (own_program().parent_path() / part.installed).lexically_normal();
  internal::fail("{} is not in {}; {}", part.name, internal::quote(folder.string()),
                 part.if_missing);
}

}  // namespace tensan::cli
