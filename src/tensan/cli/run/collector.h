// Takes the reports and the counts of every process under `tensan run`. Reports come here, and not
// by each process's standard error, which a test runner or a parent may have captured.
#pragma once

#include <optional>
#include <string>

#include "tensan/cli/run/descriptor.h"
#include "tensan/diag/kinds.h"
#include "tensan/diag/system.h"
#include "tensan/preload/board.h"

namespace tensan::cli {

class Collector {
 public:
  // Throws Error if the JSON file cannot be written. It is left as it is until begin().
  Collector(const std::optional<std::string>& json_path, double timeout_s);
  Collector(const Collector&) = delete;
  Collector& operator=(const Collector&) = delete;
  ~Collector();

  const preload::Board& board() const { return *board_; }

  // The value of kBoardVariable.
  std::string address() const;

  void begin();

  // Passes on what has come, waiting up to `wait_ms` for that or for `other_fd`. -1 has no limit.
  void relay(int wait_ms, int other_fd = -1);

  // For a finding that no process could make for itself.
  void report(internal::FindingKind kind, std::string_view message, std::string_view hint);

  // Prints the closing line. Throws Error if some JSON could not be written.
  void finish(bool checks_blas);

 private:
  void write_json(std::string_view text);

  std::string json_path_;
  Descriptor json_file_;
  int json_error_ = 0;
  Descriptor board_file_;
  preload::Board* board_;
  Pipe text_;
  Pipe json_;
};

}  // namespace tensan::cli
