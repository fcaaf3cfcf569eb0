// Tests a gradient against finite differences.
#pragma once

#include <optional>

#include "tensan/check/checks.h"

namespace tensan::internal {

// Elements [first, last) of one input.
struct Stretch {
  size_t input;
  int64_t first;
  int64_t last;
};

// What finite differences say of a gradient, along one direction.
struct Comparison {
  enum class Result : uint8_t {
    // The kernel refused a perturbed input or gave no finite result, or the slopes do not converge,
    // as at a discontinuity.
    kUnknown,
    kAgrees,
    kKink,  // The slopes on the two sides differ, and the gradient is neither.
    kContradicts,
  };
  bool contradicts() const { return result == Result::kContradicts; }

  Result result = Result::kUnknown;
  double measured = 0;  // The measured slope. At a kink, that of the steeper side.
};

// The operator at one point, with the gradient that it claims for a random weighted sum of its
// outputs.
class Linearization {
 public:
  Linearization(const Subject& subject, uint64_t seed);

  // False if the kernel or the gradient threw.
  bool is_valid() const { return !claimed_.error; }
  const Outcome& claimed() const { return claimed_; }

  // Whether the sum changes along a random direction in these elements as the gradient says.
  Comparison compare(Stretch stretch) const;

  // The largest error that rounding may cause in an element of this input's gradient.
  double rounding_limit(size_t input) const;

 private:
  struct Slope {
    double measured;
    double predicted;
    double noise;
    double length;  // Of the direction.
  };
  std::optional<Slope> slope(Stretch stretch, double step) const;

  const Subject& subject_;
  mutable Subject wide_;                 // In the most precise dtype that the operator has.
  void (*function_)(const KernelArgs&);  // Whose differences are taken.
  Outcome claimed_;
  std::vector<std::vector<double>> gradients_;
  std::vector<std::vector<double>> weights_;
  std::vector<std::vector<double>> outputs_;  // Of `wide_`.
  std::vector<double> limits_;
  double epsilon_ = 0;    // The largest epsilon among the outputs of `wide_`.
  double magnitude_ = 1;  // The largest output of `wide_`, or 1 if that is more.
  bool outputs_are_finite_ = true;
};

// These compare two runs of a call, whose arrays are the outputs and then the gradients.

// Whether `results` differ from `normal` by no more than rounding explains.
bool is_as_good(const Subject& subject, const Arrays& results, const Arrays& normal);

// Whether they have the same bits, or are as good if the record lets its rounding vary.
bool is_repeated(const Subject& subject, const Arrays& results, const Arrays& normal);

}  // namespace tensan::internal
