#include "fuzz/contracts/trial.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "fuzz/contracts/samples.h"
#include "tensan/base/random.h"

namespace tensan::fuzz {
namespace {

using contracts::Argument;
using contracts::bit;
using contracts::Call;
using contracts::Each;
using contracts::Interface;
using contracts::kAll;
using contracts::Role;

class BlindInspector final : public contracts::Inspector {
 public:
  BlindInspector() : Inspector(/*reads_numbers=*/false) {}

 private:
  contracts::Room measure(const Call& /*call*/, size_t /*argument*/, int64_t /*bytes*/) override {
    return {};
  }
  void on_violation(const Call& /*call*/, const contracts::Violation& /*violation*/) override {}
};

// Sizes near those at which LAPACK changes its algorithm: 25 for divide and conquer, 32 and 64 for
// blocks, 75 for aggressive deflation, and 128 for blocked factorisations.
int64_t choose_scale(Choices& choices, int64_t largest) {
  constexpr std::array<int64_t, 6> kScales = {3, 8, 30, 40, 80, 140};
  size_t place = choices.one_in(2) ? 1 : 0;
  while (place > 0 && place + 1 < kScales.size() && choices.one_in(3)) ++place;
  return std::min(kScales[place], largest);
}

int64_t choose_letter(const Argument& argument, Choices& choices) {
  const std::string_view letters = argument.letters.view();
  return letters[static_cast<size_t>(choices.between(0, std::ssize(letters) - 1))];
}

uint64_t scalars_of(const contracts::Signature& signature) {
  return signature.passed() & ~signature.arrays() & ~signature.results();
}

}  // namespace

Choices::Choices(std::span<const uint8_t> input) : input_(input) {
  for (const uint8_t byte : input) state_ = internal::Random(state_ ^ byte).next();
}

Choices Choices::from_seed(uint64_t seed) {
  Choices choices({});
  choices.state_ = seed;
  return choices;
}

int64_t Choices::between(int64_t least, int64_t most) {
  const auto count = static_cast<uint64_t>(most - least + 1);
  const size_t width = count > 256 ? 2 : 1;
  uint64_t number = state_ = internal::Random(state_).next();
  if (input_.size() >= width) {
    number = input_[0] + (width == 2 ? input_[1] * uint64_t{256} : 0);
    input_ = input_.subspan(width);
  }
  return least + static_cast<int64_t>(number % count);
}

Trial::Trial(const contracts::Signature& signature, Choices& choices, int64_t largest)
    : call_(signature), seed_(static_cast<uint64_t>(choices.between(0, 0xffff))) {
  call_.set_row_major(signature.has_layout() && choices.one_in(2));
  choose_scalars(choices, largest);
  fit_scalars();
}

void Trial::choose_scalars(Choices& choices, int64_t largest) {
  const int64_t scale = choose_scale(choices, largest);
  const bool is_query = choices.one_in(24);
  const bool is_roomy = choices.one_in(2);
  for (const size_t index : Each(scalars_of(call_.signature()))) {
    const Argument& argument = call_.argument(index);
    int64_t value = 0;
    switch (argument.role) {
      case Role::kLetter: value = choose_letter(argument, choices); break;
      case Role::kFlag: value = choices.between(0, 1); break;
      case Role::kIncrement: value = choices.one_in(2) ? choices.between(-3, 3) : 1; break;
      case Role::kLeading: slack_[index] = choices.one_in(2) ? choices.between(1, 3) : 0; break;
      case Role::kLength:
        value = is_query ? -1 : 0;
        slack_[index] = is_roomy ? choices.between(0, 70) * (scale + 70) : 0;
        break;
      case Role::kNumber: value = choices.one_in(4) ? choices.between(0, 1) : 2; break;
      case Role::kCallback: value = 1; break;
      default:
        value = choices.one_in(3) ? choices.between(-1, scale)
                                  : scale - choices.between(0, 2 + (scale / 4));
    }
    // These say which eigenvalues to find, and how well.
    const std::string_view name = argument.name.view();
    if (name == "vl" || name == "vu" || name == "rho" || name == "cfrom") value = 2;
    if (name == "nzc") value = is_query && choices.one_in(2) ? -1 : 2 * scale;
    call_.set(index, value);
  }
}

void Trial::follow_sample(size_t index) {
  const Cell cell = {.usual = static_cast<double>(call_.value(index)),
                     .any = static_cast<int64_t>(internal::Random(seed_ + index).below(1024)),
                     .seed = static_cast<int64_t>(seed_)};
  const std::optional<Number> given = sample(call_, index, cell);
  if (!given) return;
  const bool is_other_number =
      call_.argument(index).role == Role::kNumber && *given != 0.0 && *given != 1.0;
  call_.set(index, is_other_number ? 2 : static_cast<int64_t>(given->real()));
}

// Each bound may depend on the other scalars.
void Trial::fit_scalars() {
  for (bool changed = !is_disturbed_, again = true; changed; again = !again) {
    changed = again;
    for (const size_t index : Each(scalars_of(call_.signature()))) {
      const Argument& argument = call_.argument(index);
      follow_sample(index);
      if (argument.role < Role::kInteger || argument.role > Role::kLength) continue;
      call_.evaluate();
      const contracts::Need& need = call_.need(index);
      int64_t value = std::min(std::max(call_.value(index), need.least), need.most);
      if (argument.excludes_zero && value == 0) value = 1;
      if (argument.role == Role::kLength)
        value = call_.value(index) == -1 ? -1 : std::max<int64_t>(need.least, 1) + slack_[index];
      if (argument.role == Role::kLeading) {
        // LAPACKE may require more than the contract, which has only what all versions require.
        const contracts::MatrixRegion& shape = call_.need(index - 1).shape;
        const bool is_exact = call_.signature().contract().validates && !call_.is_row_major() &&
                              call_.signature().interface() < Interface::kLapacke;
        const int64_t ample = std::max({shape.height, shape.columns, int64_t{1}});
        value = std::max(need.least, is_exact ? 0 : ample) + slack_[index];
      }
      call_.set(index, value);
    }
  }
  call_.evaluate();
}

void Trial::place_arrays(const Allocator& allocate) {
  const contracts::Signature& signature = call_.signature();
  for (const size_t index : Each(signature.arrays() | signature.results())) {
    // Always allocate a result: routines write it even in a query, or if the job has no use for it.
    const int64_t extent = (signature.results() & bit(index)) != 0 ? 1 : call_.extent(index);
    sizes_bytes_[index] = static_cast<size_t>(extent) * signature.element_bytes(index);
    call_.set_address(index, allocate(index, sizes_bytes_[index]));
    if (extent > 0) fill_array(call_, index, seed_ + redraws_);
  }
}

// Some arrays' sizes depend on the contents of others. So fill, inspect, and then resize.
bool Trial::lay_out(const Allocator& allocate) {
  const uint64_t elastic = call_.signature().workspaces();
  for (int attempt = 0; attempt < 2; ++attempt) {
    if (call_.illegal() != 0) return false;
    place_arrays(allocate);
    if (call_.signature().inspected() == 0 && elastic == 0) break;
    BlindInspector().inspect(call_);
    fit_scalars();
  }
  if (call_.illegal() != 0) return false;
  place_arrays(allocate);
  return true;
}

void Trial::disturb(Choices& choices) {
  const uint64_t scalars = scalars_of(call_.signature());
  if (scalars == 0) return;
  Each chosen(scalars);
  for (int64_t skipped = choices.between(1, std::popcount(scalars)); skipped > 1; --skipped)
    ++chosen;
  const Argument& argument = call_.argument(*chosen);
  const contracts::Need& need = call_.need(*chosen);
  if (argument.role == Role::kLetter) {
    call_.set(*chosen,
              choices.one_in(2) ? choose_letter(argument, choices) : choices.between('A', 'Z'));
  } else if (argument.role >= Role::kInteger && argument.role <= Role::kLength) {
    int64_t value = need.least > -kAll ? need.least - 1 : 0;
    if (need.most < kAll && choices.one_in(2)) value = need.most + 1;
    call_.set(*chosen, argument.excludes_zero && choices.one_in(2) ? 0 : value);
  }
  is_disturbed_ = true;
  call_.evaluate();
}

void Trial::assume_largest_results() {
  for (const size_t index : Each(call_.signature().results() & call_.referenced())) {
    if (!call_.argument(index).sizes_others) continue;
    const int64_t largest = call_.value(call_.index_of("n"));
    std::memcpy(const_cast<void*>(call_.address(index)), &largest,
                call_.signature().integer_bytes());
  }
  assume_results_of_last_run();
}

void Trial::assume_results_of_last_run() {
  call_.take_results();
  call_.evaluate();
}

}  // namespace tensan::fuzz
