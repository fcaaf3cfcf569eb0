#pragma once

#include <sys/types.h>

#include "tensan/checker/launcher/files.h"

namespace tensan::checker {

// A signal does not say whether it was sent to this process or to its whole group, and in the
// second case the program has it already. So an idle child stands in the group, and can be asked.
// It also watches the program while this process is stopped.
// There is one at most; make it with every signal blocked.
class Witness {
 public:
  Witness();
  Witness(const Witness&) = delete;
  Witness& operator=(const Witness&) = delete;
  ~Witness();

  static pid_t process();  // 0 if there is none.

  // Async-signal-safe. The kernel signals a group's newest members first.
  static bool also_received(int signal);

  // Until end_waking(), the witness continues this process if `program` is not stopped, or after
  // `patience_ms` if that is not negative. Returns false if there is no witness.
  static bool begin_waking(pid_t program, int patience_ms);
  static void end_waking();

 private:
  Descriptor line_;
};

}  // namespace tensan::checker
