// Calls every entry point that has a contract in reference BLAS and LAPACK, with each array exactly
// its contract's size against a guard page. At exit it says which it reached.

#include <fmt/core.h>

#include <cstdlib>
#include <vector>

#include "fuzz/contracts/reference.h"
#include "tensan/diag/finding.h"

namespace {

using tensan::contracts::routines;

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

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace tensan;
  [[maybe_unused]] static const int kRegistered = std::atexit(print_reach);
  fuzz::Choices choices({data, size});
  const auto points = contracts::entry_points();
  const contracts::EntryPoint& point =
      points[static_cast<size_t>(choices.between(0, std::ssize(points) - 1))];
  if (!fuzz::can_verify(point)) return -1;

  const contracts::Routine& routine = routines()[point.routine];
  const contracts::Signature signature(routine, routine.contract(), point.interface,
                                       sizeof(int32_t));
  fuzz::Trial trial(signature, choices, /*largest=*/140);
  const fuzz::Verdict verdict = fuzz::verify(trial, choices);
  if (verdict.reached) reached_routines()[point.routine] = true;
  if (verdict.problem)
    internal::report({.kind = internal::kWrongResult, .message = *verdict.problem});
  return 0;
}
