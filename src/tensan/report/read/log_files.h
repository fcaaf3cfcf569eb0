// The files and folders that are given as logs.
#pragma once

#include <string>
#include <vector>

#include "tensan/report/groups.h"

namespace tensan::reporting {

struct LogFiles {
  struct File {
    std::string path;
    bool is_in_folder;
  };

  std::vector<File> files;
  std::vector<std::string> folders;
};

// "-" is standard input. A folder stands for every file in it, once each, with links followed.
// Throws Error if a folder cannot be listed, has a broken link, or has no file.
LogFiles find_logs(const std::vector<std::string>& paths);

// Each of these is a sentence that names a file and a cause.
struct Omissions {
  std::vector<std::string> skipped;  // Files in folders that cannot be logs.
  std::vector<std::string> unread;   // Data that may hide a report, so the run must not pass.
};

// Throws Error, naming the file.
Omissions read_logs(const LogFiles& logs, Groups& groups);

}  // namespace tensan::reporting
