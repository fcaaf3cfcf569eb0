#include "tensan/checker/launcher/run.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <utility>

#include "tensan/base/sys.h"
#include "tensan/base/system/clock.h"
#include "tensan/base/system/environment.h"
#include "tensan/base/system/find_object.h"
#include "tensan/base/system/process_tree.h"
#include "tensan/base/text/text.h"
#include "tensan/checker/launcher/asking.h"
#include "tensan/checker/launcher/collector.h"
#include "tensan/checker/launcher/program.h"
#include "tensan/checker/launcher/sleep_watch.h"
#include "tensan/checker/launcher/standoff_watch.h"
#include "tensan/diag/crash/fatal_signals.h"
#include "tensan/diag/fail.h"
#include "tensan/diag/options_internal.h"

namespace tensan::checker {
namespace {

namespace fs = std::filesystem;

// Processes change folder, so paths are made absolute.
Options options_for_program(const RunArguments& arguments) {
  Options chosen = options();
  for (const std::string& group : arguments.skip) {
    if (std::ranges::count(kCheckGroups, group) == 0)
      throw Error(internal::unknown_name("group", group, kCheckGroups));
    chosen = parse_options("check_" + group + "=0", chosen);
  }
  if (arguments.heap) chosen = parse_options("heap=" + *arguments.heap, chosen);
  const bool names_a_stream = chosen.log_path == "stdout" || chosen.log_path == "stderr";
  for (std::string* path : {&chosen.suppressions, &chosen.log_path}) {
    if (!path->empty() && (path != &chosen.log_path || !names_a_stream))
      *path = fs::absolute(*path);
  }
  if (chosen.log_path.starts_with('/') &&
      internal::sys::access(fs::path(chosen.log_path).parent_path().c_str(), W_OK) != 0) {
    internal::fail("cannot write to log_path {}: {}", internal::quote(chosen.log_path),
                   internal::errno_text(errno));
  }
  chosen.help = false;
  chosen.json_path.clear();  // The launcher writes it, since not every process may be able to.
  return chosen;
}

// Returns the program's status, or nothing if it had to be ended.
std::optional<int> wait_for(Program& program, Collector& collector, double timeout_s) {
  const internal::Deadline deadline(timeout_s);
  SleepWatch sleep_watch(collector.board());
  StandoffWatch standoff_watch(collector, sleep_watch);
  for (uint32_t quits = 0; !program.status();) {
    if (const uint32_t now = collector.board().quits.count(); std::exchange(quits, now) != now)
      show_all_stacks(collector);
    if (sleep_watch.look_if_due()) standoff_watch.look();
    if (timeout_s > 0 && deadline.passed()) {
      end_hung_processes(collector);
      return std::nullopt;
    }
    const int patience_ms = timeout_s > 0 ? deadline.milliseconds_left() : -1;
    program.follow_stop(patience_ms);
    collector.relay(patience_ms, program.news_fd());
  }
  return program.status();
}

void report_unexplained_crash(Collector& collector, const std::string& name, int signal) {
  if (std::ranges::count(internal::kFatalSignals, signal) == 0 || collector.board().errors > 0)
    return;
  collector.report(
      internal::kCrash,
      fmt::format("{} died of SIG{} without giving its stack{}", internal::quote(name),
                  sigabbrev_np(signal), collector.journal().describe_unfinished_steps()),
      "it cannot if it is statically linked, blocks the signal, or overflows its "
      "stack under a handler of its own");
}

}  // namespace

int run_program(const RunArguments& arguments, const fs::path& library) {
  if (!internal::has_dl_find_object()) internal::fail("tensan run needs glibc 2.35 or later");
  const Options chosen = options_for_program(arguments);
  internal::Environment environment;
  if (const std::string text = internal::format_options(chosen);
      text != internal::format_options(options())) {
    environment.set("TENSAN_OPTIONS", text);
  }

  // LD_PRELOAD has no quoting, so a path with a space or a colon is given through /proc. The
  // checker goes first, so that it wraps whatever else is preloaded.
  const std::string checker = library;
  const Descriptor checker_file = keep_or_fail(internal::sys::open(checker.c_str(), O_RDONLY),
                                               "cannot read " + internal::quote(checker));
  environment.prepend("LD_PRELOAD", checker.find_first_of(" :") == std::string::npos
                                        ? checker
                                        : path_for_others(checker_file));
  environment.prepend("ASAN_OPTIONS", "verify_asan_link_order=0");

  Collector collector(arguments.json_path, chosen.suppressions, arguments.timeout_s);
  environment.set(internal::kLauncherVariable, collector.address());
  environment.remove(kObserverVariable);  // That observer is under another launcher.
  collector.board().launches.add(arguments.command[0], arguments.command[0]);
  if (arguments.timeout_s > 0) internal::adopt_orphans();
  const std::optional<int> status = [&] {
    Program program(arguments.command, environment, collector.board());
    collector.begin();
    return wait_for(program, collector, arguments.timeout_s);
  }();
  const int signal = status && WIFSIGNALED(*status) ? WTERMSIG(*status) : 0;
  if (chosen.check_crashes) report_unexplained_crash(collector, arguments.command[0], signal);
  if (status && signal == 0) collector.await_descendants();
  collector.release_observed_reports();
  if (status != 0) collector.release_held_reports();
  if (collector.finish(chosen) || !status) return arguments.error_status.value_or(chosen.exitcode);
  if (signal != 0) die_as_program_did(signal);
  if (collector.board().programs == 0 && WEXITSTATUS(*status) == 0)
    internal::fail("nothing was checked, so this run is not a pass");
  return WEXITSTATUS(*status);
}

}  // namespace tensan::checker
