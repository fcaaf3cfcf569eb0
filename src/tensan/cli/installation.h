// Finds tensan's other files from this program's own place, so that a prefix can be moved.
#pragma once

#include <filesystem>
#include <optional>

namespace tensan::cli {

struct Part {
  const char* name;
  const char* installed;  // A folder, relative to the one that holds this program.
  const char* built;      // The same in a build tree.
  const char* if_missing;
};

extern const Part kCheckerLibrary;
extern const Part kNightlyProgram;
extern const Part kOperatorProgram;
extern const Part kPythonProgram;

std::filesystem::path own_program();

std::optional<std::filesystem::path> look_for(const Part& part);

// Throws Error if it is missing.
std::filesystem::path find(const Part& part);

}  // namespace tensan::cli
