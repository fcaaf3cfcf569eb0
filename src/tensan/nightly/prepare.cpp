#include "tensan/nightly/prepare.h"

#include <fmt/format.h>

#include <cerrno>
#include <cstdio>

#include "tensan/base/text/text.h"
#include "tensan/diag/fail.h"
#include "tensan/diag/files/text_file.h"
#include "tensan/nightly/project/programs.h"
#include "tensan/nightly/publish.h"
#include "tensan/report/json.h"

namespace tensan::nightly {
namespace {

namespace fs = std::filesystem;

// If a run's setup failed, its summary has no stages and is useless as a baseline.
bool has_stages(const fs::path& summary) {
  constexpr size_t kLargestBytes = size_t{256} << 20;
  return fs::is_regular_file(summary) &&
         reporting::has(internal::read_text_file(summary, kLargestBytes), R"("outcome")");
}

bool succeeds(const std::string& command, const fs::path& log) {
  const std::string logged =
      fmt::format("({}) 2>&1 | tee -a {}", command, internal::shell_word(log.string()));
  return run_showing_output({"bash", "-o", "pipefail", "-c", logged}) == 0;
}

}  // namespace

std::optional<reporting::GroupList> retire_report(const Settings& settings) {
  const fs::path summary = settings.out / "summary.json";
  const fs::path previous = settings.out / "previous.json";
  std::error_code error;
  if (!settings.baseline.empty() && !fs::exists(settings.baseline, error)) {
    internal::fail("cannot read the baseline {}: {}", internal::quote(settings.baseline.string()),
                   internal::errno_text(error ? error.value() : ENOENT));
  }
  const bool uses_last_run =
      settings.baseline.empty() || fs::equivalent(settings.baseline, summary, error);

  make_unversioned_folder(settings.out);
  make_folder(settings.out / "logs");
  if (has_stages(summary)) fs::rename(summary, previous);
  for (const char* name : {"index.html", "summary.json", "findings.sarif", "junit.xml"})
    fs::remove(settings.out / name);

  if (uses_last_run && !fs::exists(previous)) return std::nullopt;
  return reporting::read_baseline(uses_last_run ? previous : settings.baseline);
}

bool run_setup(std::span<const std::string> commands, const fs::path& out) {
  for (const std::string& command : commands) {
    std::printf("==> %s\n", command.c_str());
    std::fflush(stdout);
    if (succeeds(command, out / "logs/setup.log")) continue;
    std::fprintf(stderr, "tensan: setup failed; see %s\n", (out / "logs").c_str());
    publish_failed_setup(out);
    return false;
  }
  return true;
}

}  // namespace tensan::nightly
