// Takes the reports and the counts of every process under `tensan run`. Reports come here, and not
// by each process's standard error, which a test runner or a parent may have captured.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tensan/base/system/clock.h"
#include "tensan/checker/core/board.h"
#include "tensan/checker/launcher/board_file.h"
#include "tensan/checker/launcher/files.h"
#include "tensan/checker/launcher/journal.h"
#include "tensan/checker/launcher/repeats.h"
#include "tensan/diag/options.h"
#include "tensan/findings/kinds.h"

namespace tensan::checker {

class Collector {
 public:
  // Throws Error if the JSON file cannot be written. It is left as it is until begin().
  Collector(const std::optional<std::string>& json_path, const std::string& suppressions_path,
            double timeout_s);

  Board& board() const { return file_.board(); }

  // The value of kLauncherVariable.
  std::string address() const { return file_.address(); }

  void begin();

  // Waits briefly, and then prints the reports that have arrived. The wait is at most `wait_ms`,
  // unless that is negative, and is skipped if `other_fd` is readable.
  void relay(int wait_ms, int other_fd = -1);

  // Gives the processes that outlive the program a moment to end, and relays their reports.
  void await_descendants();

  // Reports a finding from the launcher itself, when no process could.
  void report(internal::FindingKind kind, std::string_view message, std::string_view hint);

  // Prints the findings that observers have not settled. Call it when the program has ended.
  void release_observed_reports();

  const Journal& journal() const { return journal_; }

  // Prints the held reports. Call it if the program has failed, since its children's aborts
  // may be why.
  void release_held_reports();

  // From now on, a report is printed in full even if it repeats an earlier one.
  void forget_repeats();

  // Prints the closing line, and returns whether there was an error finding. Throws Error if some
  // JSON could not be written.
  bool finish(const Options& chosen);

 private:
  struct Message {
    internal::Channel channel;
    internal::Deadline deadline;
    std::string text = {};
  };

  void take(const Mailbox::Piece& piece);
  void show_unfinished(bool only_overdue);
  void show_repeats();
  void publish(internal::Channel channel, std::string_view text, bool is_held);
  void write_json(std::string_view text);

  std::string json_path_;
  Descriptor json_file_;
  int json_error_ = 0;
  BoardFile file_;
  std::map<uint32_t, Message> unfinished_;
  Journal journal_;
  std::vector<std::pair<internal::Channel, std::string>> held_;
  Repeats repeats_;
  std::optional<internal::Deadline> repeats_due_;
};

}  // namespace tensan::checker
