#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tensan/report/groups.h"
#include "tensan/report/read/assembler.h"
#include "tensan/report/read/go_race.h"
#include "tensan/report/read/json_lines.h"
#include "tensan/report/read/json_scanner.h"
#include "tensan/report/read/lines.h"
#include "tensan/report/read/markup.h"
#include "tensan/report/read/valgrind.h"

namespace tensan::reporting {

// Finds the reports in a log, as it streams by, and adds them to `groups`. It removes each line's
// wrappings (prefixes, quoting, JSON or XML), and passes the text to the readers of its writer: the
// process or job that printed the line. Its members throw Error if the log has something that
// cannot be read, such as JSON from a later tensan.
class LogReader {
 public:
  LogReader(std::string name, Groups& groups);
  LogReader(const LogReader&) = delete;
  LogReader& operator=(const LogReader&) = delete;

  void feed(std::string_view bytes) { lines_.feed(bytes); }
  void finish();

  // The first line on which compressed data starts, or 0.
  int64_t compressed_line() const { return compressed_line_; }

 private:
  // With more writers than this, the one that has been silent longest is assumed to have finished.
  static constexpr size_t kMostWriters = 256;

  struct Writer {
    // Whether its next line matters, whatever that looks like.
    bool is_busy() const {
      return assembler.awaits_more() || go_race.is_in_report() || json.is_in_object();
    }

    Assembler assembler;
    ValgrindReader valgrind;
    GoRaceReader go_race;
    JsonScanner json = {};
    int json_depth = 0;
    int64_t last_line = 0;
  };

  // Where a text was found: whose line held it, and inside how many wrappings.
  struct Source {
    std::string writer = {};
    int depth = 0;
  };

  void add_line(std::string_view text, bool is_whole);
  void add_wrapped(Line lines, const Source& source);
  void add_prefixed(Line line, const Source& outer, bool is_continued = false);
  bool add_json_line(const Line& line);
  void add_json(JsonScanner::Found found, const Source& source);
  void add_text(const Line& line, const Source& source, bool may_concern);
  bool add_literals(const Line& line, const Source& source);
  void add_group(Group&& group, int64_t line);
  void add_aftermath(Finding&& finding, int64_t line);

  const Writer* find_writer(const std::string& name) const;
  template <class Use>
  void with_writer(const std::string& name, const Use& use);
  void finish_writer(std::map<std::string, Writer>::iterator writer);

  const std::string name_;
  Groups& groups_;
  const Assembler::Sinks sinks_;
  LineSplitter lines_;
  MarkupReader markup_;
  JsonLineParser json_;
  std::map<std::string, Writer> writers_;
  int64_t busy_writers_ = 0;
  std::string latest_writer_;
  int64_t line_number_ = 1;
  int64_t compressed_line_ = 0;
  bool is_in_line_ = false;
  bool has_error_ = false;
  std::vector<std::pair<Finding, int64_t>> aftermaths_;
};

}  // namespace tensan::reporting
