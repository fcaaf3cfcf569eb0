// Runs the programs that a stage is made of.
#pragma once

#include <filesystem>
#include <string>

#include "tensan/base/system/environment.h"
#include "tensan/nightly/project/config.h"

namespace tensan::nightly {

struct Finished {
  int status;  // As a shell gives it.
  std::string output;
};

// Both throw Error if the program cannot be started.
int run_showing_output(const Words& command, const internal::Environment& environment = {});
Finished run_keeping_output(const Words& command, const internal::Environment& environment = {});

bool is_on_path(std::string_view program);

// The words as a line for the shell.
std::string shell_line(const Words& words);

void extend(Words& words, const Words& more);

// A folder that lasts as long as this object.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

// Both throw Error.
std::string read_bytes(const std::filesystem::path& path);
void write_bytes(const std::filesystem::path& path, std::string_view bytes);

}  // namespace tensan::nightly
