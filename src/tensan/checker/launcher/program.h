// The program that `tensan run` starts. A process may have only one Program.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "tensan/base/system/process.h"
#include "tensan/checker/core/board.h"
#include "tensan/checker/launcher/files.h"
#include "tensan/checker/launcher/witness.h"

namespace tensan::checker {

class Program {
 public:
  // Starts the program, or throws Error. From then on, signals for this process are forwarded to
  // it, and a SIGQUIT from outside the run is noted on the board. The program's ID is put there
  // before exec.
  Program(const std::vector<std::string>& command, const internal::Environment& environment,
          Board& board);

  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program();

  // Becomes readable when a child may have ended.
  int news_fd() const { return news_.reader.get(); }

  // As from waitpid, once it has ended.
  std::optional<int> status();

  // If status() found the program stopped, stops this process too, so that a shell sees it. Returns
  // when either is continued, or after `patience_ms` if that is not negative.
  void follow_stop(int patience_ms);

 private:
  internal::Pipe news_;
  std::optional<Witness> witness_;
  internal::Process process_;
};

// Ends this process by the signal, without a core dump of its own.
[[noreturn]] void die_as_program_did(int signal);

}  // namespace tensan::checker
