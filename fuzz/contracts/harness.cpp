#include "fuzz/contracts/harness.h"

#include <fmt/format.h>

#include <cstdlib>
#include <vector>

#include "fuzz/contracts/reference.h"
#include "tensan/diag/fuzzing.h"
#include "tensan/diag/report.h"

namespace tensan::fuzz {
namespace {

using contracts::routines;

std::vector<bool>& reached_routines() {
  static auto* const kReached = new std::vector<bool>(routines().size());
  return *kReached;
}

void print_reach() {
  constexpr size_t kMostListed = 100;
  std::string missed;
  size_t count = 0;
  for (size_t i = 0; i < routines().size(); ++i) {
    if (!reached_routines()[i] && ++count <= kMostListed)
      missed += fmt::format(" {}", routines()[i].name.view());
  }
  fmt::print(stderr, "contract_fuzzer: reached {} of {} routines{}{}{}\n",
             routines().size() - count, routines().size(), count > 0 ? "; not" : "", missed,
             count > kMostListed ? " ..." : "");
}

}  // namespace

void fuzz_contracts(std::span<const uint8_t> input, ContractOf contract_of) {
  [[maybe_unused]] static const int kRegistered =
      internal::is_replaying() ? 0 : std::atexit(print_reach);
  Choices choices(input);
  const auto points = contracts::entry_points();
  const contracts::EntryPoint& point =
      points[static_cast<size_t>(choices.between(0, std::ssize(points) - 1))];
  if (!can_verify(point)) return;

  const contracts::Routine& routine = routines()[point.routine];
  const contracts::Signature signature(
      routine, contract_of != nullptr ? contract_of(routine) : routine.contract(), point.interface,
      sizeof(int32_t));
  Trial trial(signature, choices, /*largest=*/140);
  if (internal::is_replaying()) {
    internal::show_input(fmt::format(
        "{} with {}", symbol_name(routine.name.view(), point.interface), trial.call().scalars()));
  }
  const Verdict verdict = verify(trial, choices);
  if (verdict.reached) reached_routines()[point.routine] = true;
  if (verdict.problem)
    internal::report({.kind = internal::kWrongResult, .message = *verdict.problem});
}

}  // namespace tensan::fuzz
