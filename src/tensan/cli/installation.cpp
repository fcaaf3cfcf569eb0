#include "tensan/cli/installation.h"

#include "tensan/base/text/text.h"
#include "tensan/diag/fail.h"

namespace tensan::cli {
namespace {

namespace fs = std::filesystem;

// `installed` and `built` are folders, relative to the one that holds this program.
fs::path find_file(const char* name, const char* installed, const char* built, const char* hint) {
  const fs::path own_folder = fs::read_symlink("/proc/self/exe").parent_path();
  for (const char* folder : {installed, built}) {
    const fs::path file = (own_folder / folder / name).lexically_normal();
    if (fs::exists(file)) return file;
  }
  internal::fail("{} is not in {}; {}", name,
                 internal::quote((own_folder / installed).lexically_normal().string()), hint);
}

}  // namespace

fs::path find_checker_library() {
  return find_file("libtensan_checker.so", TENSAN_LIBDIR_FROM_BINDIR, "../lib",
                   "install tensan again, with all its files");
}

fs::path find_operator_program() {
  return find_file("tensan-ops", TENSAN_LIBEXECDIR_FROM_BINDIR, "../libexec",
                   "this command needs the operators, which TENSAN_UP_TO=checker leaves out");
}

}  // namespace tensan::cli
