#include "fuzz/contracts/samples.h"

#include <algorithm>
#include <array>

#include "tensan/base/random.h"
#include "tensan/contracts/formulas.h"

namespace tensan::fuzz {
namespace generated {
namespace {

using namespace contracts::formulas;
using contracts::Evaluation;
using contracts::kAll;

[[maybe_unused]] Number to_number(Number value) { return value; }
Number to_number(auto value) { return static_cast<double>(value); }

// These are the names that the formulas may use beside the routine's scalars.
#define TENSAN_CALL_PARAMETERS                                            \
  [[maybe_unused]] const Evaluation &call, [[maybe_unused]] bool lapacke, \
      [[maybe_unused]] bool high_level, [[maybe_unused]] bool single,     \
      [[maybe_unused]] bool in_batch
#define TENSAN_SAMPLE_PARAMETERS                                                               \
  TENSAN_CALL_PARAMETERS, [[maybe_unused]] size_t argument, [[maybe_unused]] const Cell &cell, \
      [[maybe_unused]] int64_t i, [[maybe_unused]] int64_t j, [[maybe_unused]] Number usual,   \
      [[maybe_unused]] Number noise, [[maybe_unused]] int64_t any

struct Sampling {
  bool (*is_untried)(TENSAN_CALL_PARAMETERS);
  std::optional<Number> (*sample)(TENSAN_SAMPLE_PARAMETERS);
};

#include "tensan/contracts/samples.def"

}  // namespace
}  // namespace generated

namespace {

const generated::Sampling& sampling_of(const contracts::Call& call) {
  return generated::kSamplings[call.signature().routine().contract_index];
}
bool is_lapacke(const contracts::Call& call) {
  return call.signature().interface() >= contracts::Interface::kLapacke;
}

// Calls a generated function, with `rest` after the TENSAN_CALL_PARAMETERS.
auto evaluate(auto* function, const contracts::Call& call, const auto&... rest) {
  const contracts::Routine& routine = call.signature().routine();
  return function(call.evaluation(), is_lapacke(call),
                  call.signature().interface() == contracts::Interface::kLapacke,
                  is_single(routine.precision), routine.batching != contracts::Batching::kNone,
                  rest...);
}

// The C interfaces scan and copy arrays even where the routine then has nothing to do.
bool is_trivial_in_c(const contracts::Call& call) {
  const bool conjugates = call.signature().interface() == contracts::Interface::kCblas &&
                          call.is_row_major() && is_complex(call.signature().routine().precision);
  if (!is_lapacke(call) && !conjugates) return false;
  constexpr std::array kSizes = {"m", "n", "k", "nrhs", "p", "q", "ncvt", "nru", "ncc"};
  for (const size_t index : contracts::Each(call.signature().passed())) {
    const contracts::Argument& argument = call.argument(index);
    const bool is_size = argument.role == contracts::Role::kInteger &&
                         std::ranges::count(kSizes, argument.name.view()) > 0;
    if ((is_size && call.value(index) < 2) ||
        (argument.role == contracts::Role::kNumber && call.value(index) == 0))
      return true;
  }
  return false;
}

}  // namespace

std::optional<Number> sample(const contracts::Call& call, size_t argument, const Cell& cell) {
  return evaluate(sampling_of(call).sample, call, argument, cell, cell.i, cell.j, cell.usual,
                  cell.noise, cell.any);
}

bool is_untried(const contracts::Call& call) {
  return is_trivial_in_c(call) || evaluate(sampling_of(call).is_untried, call);
}

bool starts_block(int64_t seed, int64_t i, int64_t n) {
  return i >= 0 && i % 2 == 0 && i + 1 < n &&
         internal::Random(static_cast<uint64_t>(seed + i)).below(3) == 0;
}

Number schur_element(const Cell& cell, int64_t n, bool is_complex, bool is_second_of_pair) {
  const int64_t i = cell.i;
  const int64_t j = cell.j;
  const int64_t corner = i - (i % 2);
  const bool in_block = !is_complex && j - (j % 2) == corner && starts_block(cell.seed, corner, n);
  if (in_block && is_second_of_pair) return i == j ? 1 : 0;
  if (in_block) return i == j ? static_cast<double>(corner + 1) : static_cast<double>(j - i);
  if (i == j) return is_second_of_pair ? 1 : static_cast<double>(i + 1);
  return i < j ? cell.noise : 0;
}

}  // namespace tensan::fuzz
