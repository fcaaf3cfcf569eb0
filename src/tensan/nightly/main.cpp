// The driver of the nightly. ci/nightly builds it, and starts it in the user's working folder.

#include <cstdio>
#include <cstdlib>
#include <exception>

#include "tensan/nightly/commands.h"
#include "tensan/nightly/options.h"

namespace tensan::nightly {
namespace {

int run_program(int argc, char** argv) {
  const std::optional<Settings> settings = parse_options(argc, argv);
  if (!settings) return 0;
  // The stages inherit both.
  std::filesystem::current_path(settings->root);
  setenv(kCorpusVariable, settings->corpus.c_str(), /*replace=*/1);

  if (settings->command == Command::kMerge) return merge_shards(*settings);
  return settings->command == Command::kList ? list_stages(*settings) : run_stages(*settings);
}

}  // namespace
}  // namespace tensan::nightly

int main(int argc, char** argv) {
  try {
    return tensan::nightly::run_program(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "ci/nightly: %s\n", error.what());
    return 2;
  }
}
