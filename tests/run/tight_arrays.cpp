// A contract that asks for more than its routine touches would have correct programs reported. So
// some trial against reference LAPACK must reach the end of each array that is not a workspace,
// both for tall matrices and for wide ones, which tells `m` and `n` from the smaller of the two.

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>

#include "fuzz/contracts/reference.h"

namespace tensan::test {
namespace {

const char* proportions_of(const contracts::Call& call) {
  const size_t m = call.index_of("m");
  const size_t n = call.index_of("n");
  if (m == contracts::kNoArgument || n == contracts::kNoArgument ||
      call.argument(m).role >= contracts::Role::kResult) {
    return "";
  }
  if (call.value(m) == call.value(n) || call.value(m) == 0 || call.value(n) == 0) return nullptr;
  return call.value(m) < call.value(n) ? " for a wide matrix" : " for a tall matrix";
}

// Whether the end of each array was reached, by the array's name and the matrix's proportions.
std::map<std::string, bool> find_reached_ends(const contracts::EntryPoint& point) {
  constexpr uint64_t kFewestTrials = 24;
  constexpr uint64_t kMostTrials = 200;
  const contracts::Routine& routine = contracts::routines()[point.routine];
  const contracts::Signature signature(routine, routine.contract(), point.interface,
                                       sizeof(int32_t));
  std::map<std::string, bool> reached;
  const auto is_settled = [&] {
    return std::ranges::all_of(reached, [](const auto& each) { return each.second; });
  };
  for (uint64_t number = 0; number < (is_settled() ? kFewestTrials : kMostTrials); ++number) {
    fuzz::Choices choices = fuzz::Choices::from_seed((uint64_t{point.routine} << 32) + number);
    fuzz::Trial trial(signature, choices, /*largest=*/12);
    const fuzz::Verdict verdict = fuzz::verify(trial, choices, /*find_tight_arrays=*/true);
    const contracts::Call& call = trial.call();
    const char* const proportions = proportions_of(call);
    if (!verdict.reached || verdict.problem || call.is_query() || proportions == nullptr) continue;
    for (const size_t index : contracts::Each(signature.arrays())) {
      const contracts::Argument& array = call.argument(index);
      if (array.role == contracts::Role::kScratch || call.extent(index) < 2) continue;
      // Only a diagonal matrix splits into as many blocks as it has room for, and no trial has one.
      if (array.name.view() == "isplit" && routine.name.view().ends_with("stebz")) continue;
      reached[fmt::format("{} {}{}", routine.name.view(), array.name.view(), proportions)] |=
          (verdict.tight & contracts::bit(index)) != 0;
    }
  }
  return reached;
}

}  // namespace
}  // namespace tensan::test

int main() {
  using namespace tensan;
  int tight = 0;
  int slack = 0;
  for (const contracts::EntryPoint& point : contracts::entry_points()) {
    if (point.interface != contracts::Interface::kFortran || !fuzz::can_verify(point)) continue;
    for (const auto& [name, reached] : test::find_reached_ends(point)) {
      if (!reached) fmt::print("no trial reached the end of {}\n", name);
      ++(reached ? tight : slack);
    }
  }
  fmt::print("{} extents are reached, and {} are not\n", tight, slack);
  return slack == 0 && tight > 2000 ? 0 : 1;
}
