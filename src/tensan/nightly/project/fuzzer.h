// Runs one fuzzer, and looks after its corpus.
//
// A corpus has a folder of inputs for each fuzzer, crashes/FUZZER for those that fail, and
// unconfirmed/FUZZER for those that failed once but not when run alone. Inputs are named after
// their SHA-1 and are only ever added or removed, so the corpus is sound whenever this is stopped.
#pragma once

#include <filesystem>
#include <set>
#include <string>

#include "tensan/base/system/environment.h"
#include "tensan/nightly/project/config.h"
#include "tensan/nightly/project/programs.h"

namespace tensan::nightly {

class Fuzzer {
 public:
  // The fuzzers must have been built. Throws Error if this one is not among them.
  Fuzzer(const Config& config, std::string name, const std::filesystem::path& corpus);

  // Runs the saved crashes and the corpus, and then fuzzes. Returns whether nothing failed.
  bool fuzz(int64_t seconds);

  // Prints what the input does. If it fails, that includes a command that replays it.
  bool replay(const std::filesystem::path& input) const;

 private:
  Words command(const Words& arguments) const;
  Finished run_one(const std::filesystem::path& input) const;
  void show_failure(const std::filesystem::path& input, const Finished& run) const;

  bool retry_saved_crashes();
  void keep_crash(const std::filesystem::path& found);
  void minimise(const std::filesystem::path& input, const std::string& fault) const;
  bool prune() const;

  const Config& config_;
  const std::string name_;
  const std::filesystem::path inputs_;
  const std::filesystem::path crashes_;
  const std::filesystem::path unconfirmed_;
  const internal::Environment environment_;
  std::filesystem::path program_;
  std::set<std::string> known_faults_;
};

// `given` is a file's name, or "base64:TEXT". Returns the input's bytes. Throws Error.
std::string read_input(const std::string& given);

// Adds an input to the fuzzer's seeds, and returns its path.
std::filesystem::path add_seed(const Config& config, const std::string& fuzzer,
                               std::string_view input);

}  // namespace tensan::nightly
