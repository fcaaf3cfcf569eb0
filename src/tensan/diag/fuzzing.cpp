#include "tensan/diag/fuzzing.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "tensan/base/sys.h"
#include "tensan/base/text/writer.h"
#include "tensan/diag/report.h"

namespace tensan::internal {
namespace {

constinit bool names_inputs = false;

}  // namespace

void start_fuzzing(std::span<char* const> arguments) {
  // A fuzzing engine saves the input when the process aborts, but not when it merely exits.
  call_before_halting(std::abort);
  names_inputs = std::ranges::any_of(arguments.subspan(1), [](const char* path) {
    struct stat status = {};
    return sys::stat(path, &status) == 0 && !S_ISDIR(status.st_mode);
  });
}

bool is_replaying() { return names_inputs; }

void show_input(std::string_view call) {
  FileWriter out(STDERR_FILENO);
  out.write("tensan: the input is ");
  out.write_escaped(call);
  out.write("\n");
}

}  // namespace tensan::internal
