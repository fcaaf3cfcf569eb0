#include "tensan/nightly/project/programs.h"

#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "tensan/base/descriptor.h"
#include "tensan/base/sys.h"
#include "tensan/base/system/process.h"
#include "tensan/base/text/text.h"
#include "tensan/diag/fail.h"
#include "tensan/nightly/publish.h"

namespace tensan::nightly {
namespace {

int run_to_end(const Words& command, const internal::Environment& environment, int log_fd) {
  std::fflush(stdout);
  std::signal(SIGCHLD, SIG_DFL);  // If it were ignored, the status would be lost.
  internal::Process process;
  // SIGTERM lets a build tool remove what it has half written.
  const int error = process.start({.command = command,
                                   .environment = environment,
                                   .log_fd = log_fd,
                                   .signal_at_parents_death = SIGTERM});
  if (error != 0)
    internal::fail("cannot run {}: {}", internal::quote(command[0]), internal::errno_text(error));
  std::optional<int> status;
  for (useconds_t pause = 1000; !(status = process.poll()); pause = std::min(2 * pause, 50'000U))
    usleep(pause);
  return internal::shell_status(*status);
}

}  // namespace

int run_showing_output(const Words& command, const internal::Environment& environment) {
  return run_to_end(command, environment, -1);
}

Finished run_keeping_output(const Words& command, const internal::Environment& environment) {
  const auto file = internal::Descriptor::keep_private(internal::sys::memfd_create("output", 0));
  if (!file) internal::fail("cannot keep a program's output: {}", internal::errno_text(errno));
  const int status = run_to_end(command, environment, file.get());
  return {status, read_bytes(fmt::format("/proc/self/fd/{}", file.get()))};
}

bool is_on_path(std::string_view program) {
  const char* const path = std::getenv("PATH");
  return std::ranges::any_of(
      internal::split(path != nullptr ? path : "", ':'), [&](std::string_view folder) {
        return internal::sys::access(fmt::format("{}/{}", folder, program).c_str(), X_OK) == 0;
      });
}

std::string shell_line(const Words& words) {
  std::string line;
  for (const std::string& word : words)
    line += (line.empty() ? "" : " ") + internal::shell_word(word);
  return line;
}

void extend(Words& words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
}

ScratchFolder::ScratchFolder() {
  std::string name = std::filesystem::temp_directory_path() / "tensan-XXXXXX";
  if (mkdtemp(name.data()) == nullptr)
    internal::fail("cannot create {}: {}", internal::quote(name), internal::errno_text(errno));
  path_ = name;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string read_bytes(const std::filesystem::path& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file || std::filesystem::is_directory(path)) {
    internal::fail("cannot read {}: {}", internal::quote(path.string()),
                   internal::errno_text(file ? EISDIR : errno));
  }
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return bytes.str();
}

void write_bytes(const std::filesystem::path& path, std::string_view bytes) {
  make_folder(path.parent_path());
  replace_file(path, [&](const reporting::Output& out) { out(bytes); });
}

}  // namespace tensan::nightly
