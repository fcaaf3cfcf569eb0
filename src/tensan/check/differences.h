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

// The operator at one point, with the gradient that it claims for a random weighted sum of its
// outputs.
class Linearization {
 public:
  Linearization(const Subject& subject, uint64_t seed);

  // False if the kernel or the gradient threw.
  bool is_valid() const { return !claimed_.error; }
  const Outcome& claimed() const { return claimed_; }

  // If the sum does not change along a random direction in these elements as the gradient says,
  // what it does change by for each unit. A kink or a jump nearby is no evidence.
  std::optional<double> contradiction(Stretch stretch) const;

  // How far rounding may put an element of the gradient off.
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
  mutable Subject wide_;  // In the most precise dtype that the operator has.
  Outcome claimed_;
  std::vector<std::vector<double>> gradients_;
  std::vector<std::vector<double>> weights_;
  std::vector<std::vector<double>> outputs_;  // Of `wide_`.
  std::vector<double> limits_;
  double epsilon_ = 0;    // The coarsest in `wide_`.
  double magnitude_ = 1;  // The largest in `wide_`.
  bool outputs_are_finite_ = true;
};

}  // namespace tensan::internal
