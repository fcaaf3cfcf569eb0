#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <vector>

#include "tensan/tensor/scalar.h"

namespace tensan {

// One integer or several, as in `sum(x, 1)` and `sum(x, {0, 2})`. `{}` leaves the choice to the
// operator's default.
class IntList {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  IntList() = default;
  template <std::convertible_to<double> T>
  IntList(const T& one) : list(std::vector<int64_t>{Integer(one)}) {}
  IntList(std::initializer_list<int64_t> several) : list(several) {}
  IntList(const std::vector<int64_t>& several) : list(several) {}
  // NOLINTEND(google-explicit-constructor)

  std::optional<std::vector<int64_t>> list;
};

}  // namespace tensan
