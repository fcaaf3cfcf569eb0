// Tries the contracts against reference LAPACK, or against other libraries.

#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "fuzz/contracts/reference.h"

namespace tensan::fuzz {
namespace {

using contracts::Each;

struct Tally {
  int trials = 0;
  int tight = 0;
};

// "work with jobz='V' uplo='U'".
std::string name_case(const contracts::Call& call, size_t array) {
  std::string text =
      std::string(call.argument(array).name.view()) + (call.is_row_major() ? " by rows" : "");
  for (const size_t index : Each(call.signature().passed())) {
    const contracts::Argument& argument = call.argument(index);
    if (argument.role != contracts::Role::kLetter) continue;
    text += fmt::format(" {}={}", argument.name.view(), static_cast<char>(call.value(index)));
  }
  return text;
}

// Ignores small arrays: a routine may use all of its workspace only in its simplest cases.
void count_tight(const Trial& trial, uint64_t tight, std::map<std::string, Tally>& tallies) {
  const contracts::Call& call = trial.call();
  for (const size_t index : Each(call.signature().arrays() & call.signature().workspaces())) {
    if (call.signature().has_length(index) || call.extent(index) < 4) continue;
    Tally& tally = tallies[name_case(call, index)];
    ++tally.trials;
    if ((tight & contracts::bit(index)) != 0) ++tally.tight;
  }
}

bool survey(const contracts::EntryPoint& point, int trials, bool lists_slack) {
  const contracts::Routine& routine = contracts::routines()[point.routine];
  const contracts::Signature signature(routine, routine.contract(), point.interface,
                                       sizeof(int32_t));
  const std::string symbol = symbol_name(routine.name.view(), point.interface);
  std::map<std::string, Tally> tallies;
  bool reached = false;
  for (int number = 0; number < trials || (!reached && number < 400); ++number) {
    Choices choices =
        Choices::from_seed((uint64_t{point.routine} << 32) + static_cast<uint64_t>(number));
    const bool is_large = number % 32 == 31;
    Trial trial(signature, choices, is_large ? 140 : 40);
    // Check tightness only through Fortran: the C interfaces touch all that it does.
    const Verdict verdict =
        verify(trial, choices, !is_large && point.interface == contracts::Interface::kFortran);
    if (verdict.problem) return fmt::print("{}\n", *verdict.problem), false;
    reached = reached || verdict.reached;
    if (verdict.reached && lists_slack) count_tight(trial, find_tight_workspaces(trial), tallies);
  }
  for (const auto& [name, tally] : tallies) {
    if (tally.tight == 0)
      fmt::print("{}: no trial of {} reached the end of {}\n", symbol, tally.trials, name);
  }
  // A contract may exclude every trial of a C interface, so that is not a failure.
  if (reached || point.interface != contracts::Interface::kFortran) return true;
  return fmt::print("{} had no legal trial\n", symbol), false;
}

// A trial that faults abandons a library in mid-call, which may leak one of its buffers. So each
// entry point runs in its own process.
bool survey_in_child(const contracts::EntryPoint& point, int trials, bool lists_slack) {
  const pid_t child = fork();
  if (child == 0) {
    const bool agrees = survey(point, trials, lists_slack);
    std::fflush(stdout);
    _exit(agrees ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  if (status != 0 && (!WIFEXITED(status) || WEXITSTATUS(status) != 1)) {
    fmt::print("the trials of {} ended with wait status {}\n",
               symbol_name(contracts::routines()[point.routine].name.view(), point.interface),
               status);
  }
  return status == 0;
}

}  // namespace
}  // namespace tensan::fuzz

int main(int argc, char** argv) try {
  using namespace tensan;
  CLI::App app("Tries each entry point of the routines against reference LAPACK.");
  bool lists_slack = false;
  bool only_fortran = false;
  bool only_extensions = false;
  bool omits_batches = false;
  std::vector<std::string> libraries;
  int trials = 0;
  std::vector<std::string> names;
  app.add_flag("--slack", lists_slack, "List the workspaces whose end no trial of a job reached");
  app.add_flag("--fortran", only_fortran, "Leave out the C interfaces");
  app.add_flag("--extensions", only_extensions, "Only the routines that reference LAPACK lacks");
  app.add_flag("--no-batches", omits_batches, "Leave out the batched routines");
  app.add_option("--against", libraries, "Other libraries, each after those that it needs")
      ->delimiter(':')
      ->allow_extra_args(false);
  app.add_option("trials", trials)->required()->check(CLI::PositiveNumber);
  app.add_option("routines", names, "By default, all")->check([](const std::string& name) {
    return contracts::find_routine(name) != nullptr ? "" : name + " has no contract";
  });
  CLI11_PARSE(app, argc, argv);
  if (!libraries.empty()) fuzz::use_libraries(libraries);

  int passed = 0;
  int failed = 0;
  for (const contracts::EntryPoint& point : contracts::entry_points()) {
    const std::string_view name = contracts::routines()[point.routine].name.view();
    if ((!names.empty() && std::ranges::count(names, name) == 0) || !fuzz::can_verify(point))
      continue;
    if (only_extensions && !fuzz::is_extension(contracts::routines()[point.routine])) continue;
    if (omits_batches &&
        contracts::routines()[point.routine].batching != contracts::Batching::kNone)
      continue;
    if (only_fortran && point.interface != contracts::Interface::kFortran) continue;
    ++(fuzz::survey_in_child(point, trials, lists_slack) ? passed : failed);
    std::fflush(stdout);
  }
  std::printf("%d entry points agree with their contracts, and %d do not\n", passed, failed);
  return failed == 0 && passed > 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "contract_survey: %s\n", error.what());
  return 2;
}
