#pragma once

#include <map>
#include <string>
#include <string_view>

#include "tensan/report/groups.h"
#include "tensan/report/read/assembler.h"
#include "tensan/report/read/json_lines.h"
#include "tensan/report/read/lines.h"

namespace tensan::reporting {

// Finds the reports of the sanitizers, libFuzzer and tensan in a log, as it streams by, and adds
// them to `groups`. Its members throw Error if the log has JSON from a later tensan.
class LogReader {
 public:
  LogReader(std::string name, Groups& groups);
  LogReader(const LogReader&) = delete;
  LogReader& operator=(const LogReader&) = delete;

  void feed(std::string_view bytes) { lines_.feed(bytes); }
  void finish();

 private:
  // With more at once, the one that has been silent longest is taken to have finished.
  static constexpr size_t kMostWriters = 256;

  struct Writer {
    Assembler assembler;
    int64_t last_line = 0;
  };

  void add_line(std::string_view line, bool is_whole);
  Writer& current_writer();

  const std::string name_;
  Groups& groups_;
  const FindingSink sink_;
  LineSplitter lines_;
  JsonLineParser json_;
  std::map<std::string, Writer> writers_;
  std::string writer_name_;
  int64_t line_number_ = 0;
};

// "-" is standard input, and a folder stands for every file in it. Throws Error, naming the file.
void read_log(const std::string& path, Groups& groups);

}  // namespace tensan::reporting
