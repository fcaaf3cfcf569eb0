#include "tensan/checker/interpose/waits/wakers.h"

#include <sys/time.h>
#include <sys/wait.h>

#include <algorithm>
#include <atomic>

#include "tensan/base/descriptor.h"
#include "tensan/checker/interpose/fork/fork.h"
#include "tensan/checker/interpose/runtime/python.h"

namespace tensan::checker {
namespace {

// The interpreter installs the same native handler for every Python one. The Python handler that it
// starts with only raises KeyboardInterrupt.
enum class InterruptHandler : uint8_t { kNone, kDefault, kChosen };
constinit std::atomic<InterruptHandler> interrupt_handler{InterruptHandler::kNone};

// Signals that a thread brings on itself cannot come while all are asleep.
bool can_arrive(int signal) {
  constexpr std::array kNever = {SIGABRT, SIGBUS,  SIGFPE,  SIGILL,    SIGPIPE, SIGSEGV,
                                 SIGSYS,  SIGTRAP, SIGXCPU, SIGVTALRM, SIGXFSZ, SIGPROF};
  siginfo_t unused;
  return std::ranges::count(kNever, signal) == 0 &&
         (signal != SIGCHLD || waitid(P_ALL, 0, &unused, WEXITED | WNOHANG | WNOWAIT) == 0);
}

}  // namespace

// Code that has ignored the signal for a while is taken to be putting the old handler back.
void note_interrupt_handler(bool was_ignored) {
  if (!is_in_python()) {
    interrupt_handler = InterruptHandler::kDefault;
  } else if (!was_ignored || interrupt_handler == InterruptHandler::kNone) {
    interrupt_handler = InterruptHandler::kChosen;
  }
}

Wakers::Wakers(const Handlers& handlers) {
  for (int signal = 1; signal < NSIG; ++signal) {
    const void* const handler = handlers[static_cast<size_t>(signal)];
    if (handler == nullptr || !can_arrive(signal)) continue;
    const bool is_new = ((handlers_set_since_fork >> (signal - 1)) & 1) != 0;
    if (!is_in_interpreter(handler)) {
      native = true;
      native_since_fork = native_since_fork || is_new;
      continue;
    }
    const bool is_default = signal == SIGINT && interrupt_handler == InterruptHandler::kDefault;
    (is_default ? default_interrupt : chosen_python) = true;
    // Every Python process handles Ctrl-C, so a child that only inherits that is no server.
    python = python || signal != SIGINT || is_new || !inheritance.has_lost_threads;
  }
}

bool has_timer() {
  itimerval timer = {};
  getitimer(ITIMER_REAL, &timer);
  std::array<char, 1> buffer;
  return timer.it_value.tv_sec + timer.it_value.tv_usec > 0 ||
         !internal::read_start_of_file("/proc/self/timers", buffer).empty();
}

}  // namespace tensan::checker
