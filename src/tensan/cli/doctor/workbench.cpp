#include "tensan/cli/doctor/workbench.h"

#include <sys/personality.h>

#include <cerrno>
#include <fstream>
#include <iterator>

#include "tensan/base/descriptor.h"
#include "tensan/base/sys.h"
#include "tensan/base/system/clock.h"
#include "tensan/base/system/process.h"
#include "tensan/base/system/process_tree.h"
#include "tensan/base/text/text.h"
#include "tensan/diag/fail.h"

namespace tensan::cli {

std::string Attempt::complaint() const {
  if (!status) return "it hung";
  const std::vector<std::string_view> lines = internal::split(output, '\n');
  for (const std::string_view word : {"FATAL", "cannot", "error", "ERROR", "WARNING"}) {
    for (const std::string_view line : lines) {
      if (line.find(word) != line.npos) return std::string(internal::trim(line));
    }
  }
  return fmt::format("its exit status was {}", *status);
}

Workbench::Workbench() {
  internal::adopt_orphans();
  std::error_code error;
  std::string name = std::filesystem::temp_directory_path(error) / "tensan-doctor-XXXXXX";
  if (error || mkdtemp(name.data()) == nullptr) {
    internal::fail("cannot make a temporary folder: {}",
                   error ? error.message() : internal::errno_text(errno));
  }
  folder_ = std::filesystem::absolute(name);
}

Workbench::~Workbench() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

std::string Workbench::write_file(std::string_view name, std::string_view text) const {
  std::string path = folder_ / name;
  if (!(std::ofstream(path) << text << std::flush))
    internal::fail("cannot write to {}", internal::quote(path));
  return path;
}

Attempt Workbench::build(const std::string& compiler, std::string_view source,
                         const Words& flags) const {
  Words command = {compiler, "-std=c++20", "-g", write_file("probe.cpp", source), "-o", probe()};
  command.insert(command.end(), flags.begin(), flags.end());
  return run(command);
}

Attempt Workbench::run(const Words& command, const Conditions& conditions) const {
  internal::ProcessSpec spec = {.command = command};
  spec.environment.set("LC_ALL", "C");
  for (std::string_view setting : conditions.environment) {
    const std::string name(internal::take_field(setting, '='));
    spec.environment.set(name, std::string(setting));
  }
  const std::string log = write_file("output", "");
  const auto output =
      internal::Descriptor::keep_private(internal::sys::open(log.c_str(), O_WRONLY));
  if (!output)
    internal::fail("cannot write to {}: {}", internal::quote(log), internal::errno_text(errno));
  spec.log_fd = output.get();
  spec.before_exec = [&] {
    if (!conditions.randomises_addresses) personality(ADDR_NO_RANDOMIZE);
    return internal::sys::chdir(folder_.c_str()) == 0 ? 0 : errno;
  };

  internal::Process process;
  if (const int error = process.start(spec); error != 0) {
    return {.status = 127,
            .output = fmt::format("cannot run {}: {}", command[0], internal::errno_text(error))};
  }
  Attempt attempt;
  const internal::Deadline deadline(conditions.timeout_s);
  while (!process.poll() && !deadline.passed()) internal::pause_briefly();
  if (const std::optional<int> status = process.poll())
    attempt.status = internal::shell_status(*status);
  constexpr double kKillingSeconds = 5;
  internal::kill_descendants(internal::Deadline(kKillingSeconds), internal::pause_briefly);
  process.poll();

  std::ifstream file(log);
  attempt.output.assign(std::istreambuf_iterator<char>(file), {});
  return attempt;
}

std::optional<std::string> find_on_path(const std::string& name) {
  const char* const folders = std::getenv("PATH");
  if (folders == nullptr) return std::nullopt;
  for (const std::string_view folder : internal::split(folders, ':')) {
    std::string path = std::filesystem::absolute(std::filesystem::path(folder) / name);
    if (internal::sys::access(path.c_str(), X_OK) == 0) return path;
  }
  return std::nullopt;
}

}  // namespace tensan::cli
