#pragma once

#include <sys/types.h>

#include "tensan/checker/launcher/files.h"

namespace tensan::checker {

// A signal does not say whether it was sent to the launcher alone or to its whole process group. In
// the second case the program already has it, and it must not be forwarded. So the witness, an idle
// child in the same group, is asked whether it got the signal too. It also watches the program
// while the launcher is stopped.
//
// There is at most one. Create it with every signal blocked.
class Witness {
 public:
  Witness();
  Witness(const Witness&) = delete;
  Witness& operator=(const Witness&) = delete;
  ~Witness();

  static pid_t process();  // 0 if there is none.

  // Async-signal-safe. The witness gets a group's signal before the launcher does, because the
  // kernel signals the newest members first.
  static bool also_received(int signal);

  // Until end_waking(), the witness continues this process if `program` is not stopped, or after
  // `patience_ms` if that is not negative. Returns false if there is no witness.
  static bool begin_waking(pid_t program, int patience_ms);
  static void end_waking();

 private:
  Descriptor line_;
};

}  // namespace tensan::checker
