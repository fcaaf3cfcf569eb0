// A made-up call of any entry point, from its contract alone.
#pragma once

#include <array>
#include <complex>
#include <cstdint>
#include <functional>
#include <span>

#include "tensan/contracts/inspection.h"

namespace tensan::fuzz {

// Numbers from a fuzzer's input. When that runs out, they come from a generator seeded by it.
class Choices {
 public:
  explicit Choices(std::span<const uint8_t> input);

  static Choices from_seed(uint64_t seed);

  int64_t between(int64_t least, int64_t most);
  bool one_in(int64_t count) { return between(1, count) == count; }

 private:
  std::span<const uint8_t> input_;
  uint64_t state_ = 0;
};

// Gives memory for an argument. It must be a different place for each argument.
using Allocator = std::function<void*(size_t argument, size_t size_bytes)>;

class Trial {
 public:
  // Chooses scalars. No size is much above `largest`.
  Trial(const contracts::Signature& signature, Choices& choices, int64_t largest);

  contracts::Call& call() { return call_; }
  const contracts::Call& call() const { return call_; }

  // Gives each array exactly the memory that the contract asks for, and contents that the routine
  // accepts. Returns false if the scalars have no legal completion.
  bool lay_out(const Allocator& allocate);

  // Makes the next lay_out() give the arrays other contents.
  void redraw() { ++redraws_; }

  // Moves one scalar to just outside what the contract allows, or changes a letter.
  void disturb(Choices& choices);

  // assume_largest_results() sizes the arrays for the largest possible results. After a run,
  // assume_results_of_last_run() sizes them for the actual ones.
  void assume_largest_results();
  void assume_results_of_last_run();

  size_t size_bytes(size_t argument) const { return sizes_bytes_[argument]; }

  // Returns `info`, or 0 if the routine has none.
  int64_t run(void* function);

 private:
  void choose_scalars(Choices& choices, int64_t largest);
  void follow_sample(size_t index);
  void fit_scalars();
  void place_arrays(const Allocator& allocate);

  contracts::Call call_;
  uint64_t seed_;
  uint64_t redraws_ = 0;
  bool is_disturbed_ = false;
  std::array<int64_t, contracts::kMostArguments> slack_ = {};  // Above the least, for some scalars.
  std::array<size_t, contracts::kMostArguments> sizes_bytes_ = {};
};

// Fills the array, the parts outside its shape too. The same seed gives the same matrix.
void fill_array(const contracts::Call& call, size_t argument, uint64_t seed);

// The number to pass for an argument whose value in the call is 0, 1 or 2.
double number_for(const contracts::Call& call, size_t argument);

}  // namespace tensan::fuzz
