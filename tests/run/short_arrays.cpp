// Usage: short_arrays LIBRARY
// Calls each entry point, in each layout, with arrays of exactly their contracts' sizes, and then
// with each in turn one element short. It prints the start of the report that each short one is
// due.

#include <dlfcn.h>
#include <fmt/format.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "fuzz/contracts/trial.h"

namespace tensan::test {
namespace {

using contracts::bit;
using contracts::Each;
using Memory = std::unique_ptr<void, decltype([](void* block) { std::free(block); })>;

// Returns the arrays that it made short, which are those of `wanted` that the trial uses.
uint64_t try_short_arrays(fuzz::Trial& trial, void* function, uint64_t wanted) {
  std::array<Memory, contracts::kMostArguments> arrays;
  const bool is_legal = trial.lay_out([&](size_t index, size_t size_bytes) {
    arrays[index].reset(std::calloc(1, size_bytes));
    return arrays[index].get();
  });
  if (!is_legal) return 0;
  trial.run(function);

  contracts::Call& call = trial.call();
  uint64_t shortened = 0;
  for (const size_t index : Each(wanted)) {
    // The library does nothing, and so proves nothing where the contract is unsure.
    if (call.extent(index) == 0 || (call.unsure() & bit(index)) != 0) continue;
    const size_t size_bytes = trial.size_bytes(index) - call.signature().element_bytes(index);
    const Memory fewer(std::malloc(size_bytes));
    std::memcpy(fewer.get(), arrays[index].get(), size_bytes);
    call.set_address(index, fewer.get());
    trial.run(function);
    call.set_address(index, arrays[index].get());
    fmt::print("{} {} {}\n", call.name(), call.argument(index).name.view(),
               call.is_row_major() ? "rows" : "columns");
    shortened |= bit(index);
  }
  return shortened;
}

void try_entry_point(const contracts::EntryPoint& point, void* library) {
  constexpr uint8_t kMostTrials = 255;
  const contracts::Routine& routine = contracts::routines()[point.routine];
  const contracts::Signature signature(routine, routine.contract(), point.interface,
                                       sizeof(int32_t));
  void* const function = dlsym(library, symbol_name(routine.name.view(), point.interface).c_str());
  std::array<uint64_t, 2> untried = {signature.arrays(),
                                     signature.has_layout() ? signature.arrays() : 0};
  uint64_t unsure = 0;
  for (uint8_t seed = 0; seed < kMostTrials && (untried[0] | untried[1]) != 0; ++seed) {
    fuzz::Choices choices = fuzz::Choices::from_seed(seed);
    fuzz::Trial trial(signature, choices, /*largest=*/8);
    unsure |= trial.call().unsure();
    uint64_t& wanted = untried[trial.call().is_row_major() ? 1 : 0];
    if (wanted != 0) wanted &= ~try_short_arrays(trial, function, wanted);
  }
  for (const size_t index : Each(untried[0] & ~unsure)) {
    fmt::print("{} {} unused\n", routine.name.view(),
               routine.contract().arguments[index].name.view());
  }
}

}  // namespace
}  // namespace tensan::test

int main(int argc, char** argv) {
  void* const library = argc == 2 ? dlopen(argv[1], RTLD_NOW) : nullptr;
  if (library == nullptr) return 2;
  for (const auto& point : tensan::contracts::entry_points())
    tensan::test::try_entry_point(point, library);
}
