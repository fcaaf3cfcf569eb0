// What tensan adds when something else ends the process: a sanitizer, a signal, or the program.
// A sanitizer's fatal report is followed by the thread's task and the replay line.
#pragma once

#include <string_view>

namespace tensan::internal {

bool has_sanitizer() noexcept;

// Records that a report has explained why this process is ending, so that the abort which follows
// gets no crash report of its own.
void note_death_explained() noexcept;
bool is_death_explained() noexcept;

// From now on a finding, a sanitizer report, a fatal signal that the program does not handle, or an
// exit status other than 0 prints `command` as the way to replay the run. The latest call counts.
void offer_replay(std::string_view command);

void withdraw_replay() noexcept;

// Sets the current replay offer aside for a scope. At the end of the scope, it replaces any
// offer made meanwhile.
class KeepReplay {
 public:
  KeepReplay();
  KeepReplay(const KeepReplay&) = delete;
  KeepReplay& operator=(const KeepReplay&) = delete;
  ~KeepReplay();

 private:
  void* kept_;
};

// Prints the latest offer, if there is one and it has not been printed. Async-signal-safe.
void print_replay() noexcept;

}  // namespace tensan::internal
