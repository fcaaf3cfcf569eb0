// Puts the checker's handlers in front of the program's, while the program still sees its own.
#pragma once

#include <csignal>

#include "tensan/diag/crash/fatal_signals.h"

namespace tensan::checker {

using SignalHandler = void (*)(int, siginfo_t*, void*);

struct Interception {
  struct sigaction in_place_of_default = {};

  // If set, it is installed in place of a handler of the program's, unless `adapt` returns false.
  // That may change the flags and the mask that it is installed with.
  SignalHandler wrapper = nullptr;
  bool (*adapt)(int signal, struct sigaction& action) = nullptr;
};

void intercept(int signal, const Interception& interception);

// For a wrapper: the action that it stands for, and the call of that action's handler.
struct sigaction wrapped_action(int signal);
void call_wrapped_handler(const struct sigaction& action, const internal::SignalEvent& event);

// The handler that the program believes the signal to have, or null.
const void* programs_handler(int signal);

inline bool has_flag(const struct sigaction& action, unsigned flag) {
  return (static_cast<unsigned>(action.sa_flags) & flag) != 0;
}

}  // namespace tensan::checker
