// Usage: contract_survey [--slack] [--fortran] TRIALS [ROUTINE...]
// Tries each entry point of the routines, by default all, against reference LAPACK. With --slack it
// also lists the arrays whose last element no trial of some job reached.

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>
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

// Small arrays are left out, since a routine's simplest cases can be its only tight ones.
void count_tight(const Trial& trial, uint64_t tight, std::map<std::string, Tally>& tallies) {
  const contracts::Call& call = trial.call();
  for (const size_t index : Each(call.signature().arrays())) {
    const bool has_length = (call.signature().workspaces() & contracts::bit(index + 1)) != 0 &&
                            call.argument(index + 1).role == contracts::Role::kLength;
    if (has_length || call.extent(index) < 4) continue;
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
  for (int number = 0; number < trials || (!reached && number < 1000); ++number) {
    Choices choices =
        Choices::from_seed((uint64_t{point.routine} << 32) + static_cast<uint64_t>(number));
    Trial trial(signature, choices, number % 32 == 31 ? 140 : 40);
    const Verdict verdict = verify(trial, choices, lists_slack);
    if (verdict.problem) return fmt::print("{}\n", *verdict.problem), false;
    reached = reached || verdict.reached;
    if (verdict.reached && lists_slack) count_tight(trial, verdict.tight, tallies);
  }
  for (const auto& [name, tally] : tallies) {
    if (tally.tight == 0)
      fmt::print("{}: no trial of {} reached the end of {}\n", symbol, tally.trials, name);
  }
  if (!reached) fmt::print("{} had no legal trial\n", symbol);
  return reached;
}

}  // namespace
}  // namespace tensan::fuzz

int main(int argc, char** argv) {
  using namespace tensan;
  std::vector<std::string_view> words(argv + 1, argv + argc);
  const bool lists_slack = std::erase(words, "--slack") > 0;
  const bool only_fortran = std::erase(words, "--fortran") > 0;
  const int trials = words.empty() ? 0 : std::atoi(std::string(words[0]).c_str());
  const auto is_known = [](std::string_view name) {
    return contracts::find_routine(name) != nullptr;
  };
  if (trials <= 0 || !std::all_of(words.begin() + 1, words.end(), is_known)) {
    return std::fputs("usage: contract_survey [--slack] [--fortran] TRIALS [ROUTINE...]\n", stderr),
           2;
  }
  int passed = 0;
  int failed = 0;
  for (const contracts::EntryPoint& point : contracts::entry_points()) {
    const std::string_view name = contracts::routines()[point.routine].name.view();
    if ((words.size() > 1 && std::ranges::count(words, name) == 0) || !fuzz::can_verify(point))
      continue;
    if (only_fortran && point.interface != contracts::Interface::kFortran) continue;
    ++(fuzz::survey(point, trials, lists_slack) ? passed : failed);
    std::fflush(stdout);
  }
  std::printf("%d entry points agree with their contracts, and %d do not\n", passed, failed);
  return failed == 0 && passed > 0 ? 0 : 1;
}
