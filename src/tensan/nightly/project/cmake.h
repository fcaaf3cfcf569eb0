// Configures and builds the project, and reads what CMake says of it.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "tensan/base/system/environment.h"
#include "tensan/nightly/project/config.h"
#include "tensan/nightly/project/programs.h"

namespace tensan::nightly {

Finished configure(const Config& config, const Build& build);

// Configures, proves that the sanitizers are active, and builds. Returns whether all went well.
bool make_build(const Config& config, const Build& build);

// The rest need a configured build, and throw Error if CMake's files cannot be read.

// What the build's tests get, for a program that is run outside CTest.
internal::Environment environment_of(const Build& build);

// The programs that are linked with libFuzzer, by the names of their targets.
std::map<std::string, std::filesystem::path> fuzzers_in(const Build& build);

struct Compilation {
  std::string target;
  Words command;
};

// Those of C and C++ sources.
std::vector<Compilation> compilations_in(const Build& build);

}  // namespace tensan::nightly
