#include "tensan/base/system/process.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <cerrno>

#include "tensan/base/descriptor.h"
#include "tensan/base/sys.h"

namespace tensan::internal {
namespace {

// A null-terminated array for exec, whose entries point into `words`.
std::vector<char*> as_array(const std::vector<std::string>& words) {
  std::vector<char*> array;
  for (const std::string& word : words) array.push_back(const_cast<char*>(word.c_str()));
  array.push_back(nullptr);
  return array;
}

bool move_to_background(int log_fd) {
  const Descriptor nothing = Descriptor::keep_private(sys::open("/dev/null", O_RDONLY));
  return nothing && sys::setsid() >= 0 && sys::dup2(log_fd, STDOUT_FILENO) >= 0 &&
         sys::dup2(log_fd, STDERR_FILENO) >= 0 && sys::dup2(nothing.get(), STDIN_FILENO) >= 0;
}

// Runs in the child. Returns an errno value if exec fails, and otherwise does not return.
int execute(const ProcessSpec& spec, pid_t parent, char* const* words, char* const* variables) {
  if (spec.log_fd >= 0 && !move_to_background(spec.log_fd)) return errno;
  if (const int error = spec.before_exec ? spec.before_exec() : 0; error != 0) return error;
  sys::prctl(PR_SET_PDEATHSIG, static_cast<uintptr_t>(spec.signal_at_parents_death));
  if (getppid() != parent) return ESRCH;  // The parent died before PR_SET_PDEATHSIG took effect.
  sys::execvpe(words[0], words, variables);
  return errno;
}

}  // namespace

int Process::start(const ProcessSpec& spec) {
  const std::vector<char*> words = as_array(spec.command);
  const std::vector<char*> variables = as_array(spec.environment.variables());
  Pipe failure;  // Carries the child's errno. A successful exec closes it.
  const pid_t parent = getpid();
  const pid_t child = failure ? sys::fork() : -1;
  if (child < 0) return errno;
  if (child == 0) {
    const int error = execute(spec, parent, words.data(), variables.data());
    write_all(failure.writer.get(), {reinterpret_cast<const char*>(&error), sizeof error});
    _exit(127);
  }
  failure.writer = Descriptor();
  int error = 0;
  while (sys::read(failure.reader.get(), &error, sizeof error) < 0 && errno == EINTR) {
  }
  if (error != 0) {
    sys::waitpid(child, nullptr, 0);
    return error;
  }
  id_ = child;
  return 0;
}

// Reaps every child, because adopted orphans would otherwise stay as zombies.
std::optional<int> Process::poll() {
  int status = 0;
  for (pid_t child = 0; (child = sys::waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
    if (child != id_) continue;
    stop_signal_ = WIFSTOPPED(status) ? WSTOPSIG(status) : 0;
    if (stop_signal_ == 0) status_ = status;
  }
  return status_;
}

int shell_status(int wait_status) {
  return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

}  // namespace tensan::internal
