// How a process under `tensan run` reaches the launcher.
//
// The checker's library implements this interface, and uses it from its own copy of diag/. A
// program that links tensan has another copy of diag/, perhaps from another release, which finds
// the implementation with dlsym. So a change to these types needs a new kLauncherSymbol.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>

#include "tensan/findings/kinds.h"

namespace tensan::internal {

// Set for every process under `tensan run`.
inline constexpr const char* kLauncherVariable = "TENSAN_RUN";

// Names a function without arguments, which returns a pointer to the Launcher, or null.
inline constexpr const char* kLauncherSymbol = "tensan_launcher_v1";

enum class Channel : uint8_t { kText, kJson, kObserver };

struct LauncherStderr {
  dev_t device;
  ino_t inode;
  bool is_terminal;
};

// The functions are async-signal-safe, and need no file descriptor.
struct Launcher {
  bool (*is_listening)();  // False once the launcher has given its verdict, or has been killed.
  void (*count_finding)(Severity severity);

  // Keeps the checker's crash handler from reporting the same crash again.
  void (*note_crash_reported)();

  // A message is sent in pieces, and the launcher passes it on whole. `send` returns false if the
  // launcher has stopped listening.
  uint32_t (*begin_message)();
  bool (*send)(uint32_t message, Channel channel, const char* text, size_t size, bool is_last);

  LauncherStderr standard_error;

  // The path and text of the suppressions file, which the launcher has read because a process may
  // be unable to. Both end with a NUL.
  const char* suppressions_path;
  const char* suppressions;
};

}  // namespace tensan::internal
