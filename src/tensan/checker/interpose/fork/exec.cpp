// Notes each program that this process starts, so that the launcher can tell which ran unchecked.
// The C library's functions call one another directly, so each needs its own interposer. They may
// run after vfork, and so change nothing but the board.

#include <alloca.h>
#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdio>
#include <cstdlib>

#include "tensan/base/text/writer.h"
#include "tensan/checker/interpose/fork/nullable.h"
#include "tensan/checker/interpose/runtime/interpose.h"
#include "tensan/checker/interpose/runtime/launcher.h"

namespace tensan::checker {
namespace {

// A nested `tensan run` keeps track of its own programs.
bool is_for_another_launcher(char* const* environment) {
  const std::string_view name = internal::kLauncherVariable;
  for (; environment != nullptr && *environment != nullptr; ++environment) {
    const std::string_view variable = *environment;
    if (variable.starts_with(name) && variable.substr(name.size()).starts_with('='))
      return !is_own_launcher(variable.substr(name.size() + 1));
  }
  return false;
}

// `start` returns whether the program was started, if it returns at all.
template <class Start>
void launch(const char* file, const char* shown_as, char* const* environment, const Start& start) {
  const bool is_noted =
      board() != nullptr && nullable(file) != nullptr && !is_for_another_launcher(environment);
  if (is_noted) board()->launches.add(file, shown_as != nullptr ? shown_as : file);
  if (!start() && is_noted) board()->launches.remove(file);
}

template <class Exec>
int replace_process(const char* file, char* const* environment, const Exec& exec,
                    const char* shown_as = nullptr) {
  launch(file, shown_as, environment, [&] { return exec() == 0; });
  return -1;
}

// The kernel names a program that is started from a descriptor /dev/fd/N, so N is its key.
template <class Exec>
int replace_from_descriptor(int fd, char* const* arguments, char* const* environment,
                            const Exec& exec) {
  internal::FixedText<16> number;
  number.print("{}", fd);
  return replace_process(number.c_str(), environment, exec,
                         nullable(arguments) != nullptr ? arguments[0] : nullptr);
}

template <class Spawn>
int spawn(const char* file, char* const* environment, const Spawn& next) {
  int error = 0;
  launch(file, nullptr, environment, [&] { return (error = next()) == 0; });
  return error;
}

// Calls `use` with the arguments as an array. `rest` is then at what follows the closing null.
template <class Use>
int with_argument_array(const char* first, va_list rest, const Use& use) {
  size_t count = 1;  // With the closing null.
  va_list counted;
  va_copy(counted, rest);
  for (const char* each = nullable(first); each != nullptr; each = va_arg(counted, const char*))
    ++count;
  va_end(counted);
  auto** const arguments = static_cast<char**>(alloca(count * sizeof(char*)));
  arguments[0] = const_cast<char*>(first);
  for (size_t i = 1; i < count; ++i) arguments[i] = va_arg(rest, char*);
  return use(arguments);
}

}  // namespace
}  // namespace tensan::checker

using tensan::checker::launch;
using tensan::checker::nullable;
using tensan::checker::replace_from_descriptor;
using tensan::checker::replace_process;
using tensan::checker::with_argument_array;

TENSAN_EXPORT int execve(const char* path, char* const* argv, char* const* envp) noexcept {
  return replace_process(path, envp, [&] { return TENSAN_NEXT(execve)(path, argv, envp); });
}

TENSAN_EXPORT int execv(const char* path, char* const* argv) noexcept {
  return replace_process(path, environ, [&] { return TENSAN_NEXT(execv)(path, argv); });
}

TENSAN_EXPORT int execvp(const char* file, char* const* argv) noexcept {
  return replace_process(file, environ, [&] { return TENSAN_NEXT(execvp)(file, argv); });
}

TENSAN_EXPORT int execvpe(const char* file, char* const* argv, char* const* envp) noexcept {
  return replace_process(file, envp, [&] { return TENSAN_NEXT(execvpe)(file, argv, envp); });
}

TENSAN_EXPORT int fexecve(int fd, char* const* argv, char* const* envp) noexcept {
  return replace_from_descriptor(fd, argv, envp,
                                 [&] { return TENSAN_NEXT(fexecve)(fd, argv, envp); });
}

TENSAN_EXPORT int execveat(int fd, const char* path, char* const* argv, char* const* envp,
                           int flags) noexcept {
  const auto exec = [&] { return TENSAN_NEXT(execveat)(fd, path, argv, envp, flags); };
  return (flags & AT_EMPTY_PATH) != 0 && nullable(path) != nullptr && *path == '\0'
             ? replace_from_descriptor(fd, argv, envp, exec)
             : replace_process(path, envp, exec);
}

TENSAN_EXPORT int execl(const char* path, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const int status = with_argument_array(first, rest, [&](char** argv) {
    return replace_process(path, environ, [&] { return TENSAN_NEXT(execv)(path, argv); });
  });
  va_end(rest);
  return status;
}

TENSAN_EXPORT int execlp(const char* file, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const int status = with_argument_array(first, rest, [&](char** argv) {
    return replace_process(file, environ, [&] { return TENSAN_NEXT(execvp)(file, argv); });
  });
  va_end(rest);
  return status;
}

TENSAN_EXPORT int execle(const char* path, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const int status = with_argument_array(first, rest, [&](char** argv) {
    char* const* const envp = va_arg(rest, char* const*);
    return replace_process(path, envp, [&] { return TENSAN_NEXT(execve)(path, argv, envp); });
  });
  va_end(rest);
  return status;
}

TENSAN_EXPORT int posix_spawn(pid_t* child, const char* path,
                              const posix_spawn_file_actions_t* actions,
                              const posix_spawnattr_t* attributes, char* const* argv,
                              char* const* envp) {
  return tensan::checker::spawn(path, envp, [&] {
    return TENSAN_NEXT(posix_spawn)(child, path, actions, attributes, argv, envp);
  });
}

TENSAN_EXPORT int posix_spawnp(pid_t* child, const char* file,
                               const posix_spawn_file_actions_t* actions,
                               const posix_spawnattr_t* attributes, char* const* argv,
                               char* const* envp) {
  return tensan::checker::spawn(file, envp, [&] {
    return TENSAN_NEXT(posix_spawnp)(child, file, actions, attributes, argv, envp);
  });
}

TENSAN_EXPORT int system(const char* command) {
  int status = 0;
  launch("sh", nullptr, environ, [&] { return (status = TENSAN_NEXT(system)(command)) != -1; });
  return status;
}

TENSAN_EXPORT FILE* popen(const char* command, const char* mode) {
  FILE* stream = nullptr;
  launch("sh", nullptr, environ,
         [&] { return (stream = TENSAN_NEXT(popen)(command, mode)) != nullptr; });
  return stream;
}
