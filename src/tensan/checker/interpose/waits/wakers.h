// The signals that could still end a wait when every thread of this process is asleep.
#pragma once

#include <array>
#include <csignal>

namespace tensan::checker {

// The program's own handler for each signal, or null.
using Handlers = std::array<const void*, NSIG>;

// Call it before the program sets a handler for SIGINT.
void note_interrupt_handler(bool was_ignored);

// Which of the program's signal handlers could still run.
struct Wakers {
  explicit Wakers(const Handlers& handlers);

  // Whether there is one besides Python's default for Ctrl-C.
  bool has_own() const { return native || chosen_python; }

  bool native = false;
  bool native_since_fork = false;
  bool python = false;
  bool chosen_python = false;
  bool default_interrupt = false;
};

// A timer's signal ends a wait, if only by ending the process.
bool has_timer();

}  // namespace tensan::checker
