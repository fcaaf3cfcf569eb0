#include "tensan/cli/doctor/workbench.h"

#include <fcntl.h>
#include <sys/personality.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <fstream>
#include <iterator>

#include "tensan/cli/run/descriptor.h"
#include "tensan/cli/run/environment.h"
#include "tensan/diag/fail.h"
#include "tensan/diag/system.h"
#include "tensan/diag/text.h"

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
  Environment environment;
  environment.set("LC_ALL", "C");
  for (std::string_view setting : conditions.environment) {
    const std::string name(internal::take_field(setting, '='));
    environment.set(name, std::string(setting));
  }
  const std::vector<char*> words = as_array(command);
  const std::vector<char*> variables = as_array(environment.variables());
  const std::string log = write_file("output", "");
  const Descriptor input(open("/dev/null", O_RDONLY), "cannot open /dev/null");
  const Descriptor output(open(log.c_str(), O_WRONLY), "cannot write to " + internal::quote(log));

  const pid_t child = fork();
  if (child == 0) {
    setpgid(0, 0);
    if (!conditions.randomises_addresses) personality(ADDR_NO_RANDOMIZE);
    dup2(input.get(), STDIN_FILENO);
    dup2(output.get(), STDOUT_FILENO);
    dup2(STDOUT_FILENO, STDERR_FILENO);
    if (chdir(folder_.c_str()) == 0) execvpe(words[0], words.data(), variables.data());
    _exit(127);
  }
  if (child < 0) internal::fail("cannot start a process: {}", internal::errno_text(errno));

  // The child is reaped last, so that its number still names its group.
  Attempt attempt;
  siginfo_t end = {};
  for (const internal::Deadline deadline(conditions.timeout_s);
       end.si_pid == 0 && !deadline.passed(); internal::pause_briefly()) {
    waitid(P_PID, static_cast<id_t>(child), &end, WEXITED | WNOHANG | WNOWAIT);
  }
  kill(-child, SIGKILL);
  waitpid(child, nullptr, 0);
  if (end.si_pid != 0) attempt.status = end.si_status + (end.si_code == CLD_EXITED ? 0 : 128);
  std::ifstream file(log);
  attempt.output.assign(std::istreambuf_iterator<char>(file), {});
  return attempt;
}

std::optional<std::string> find_on_path(const std::string& name) {
  const char* const folders = std::getenv("PATH");
  for (const std::string_view folder : internal::split(folders != nullptr ? folders : "", ':')) {
    std::string path = std::filesystem::absolute(std::filesystem::path(folder) / name);
    if (access(path.c_str(), X_OK) == 0) return path;
  }
  return std::nullopt;
}

}  // namespace tensan::cli
