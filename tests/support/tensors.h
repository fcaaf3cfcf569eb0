#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include "tensan/tensan.h"

namespace tensan::test {

using Reals = std::vector<double>;

inline Tensor tensor_of(const Shape& shape, const Reals& values, DType dtype = DType::kFloat64) {
  const Tensor tensor = Tensor::from(shape, values);
  return dtype == DType::kFloat64 ? tensor : cast(tensor, dtype);
}

inline Tensor vector_of(const Reals& values, DType dtype = DType::kFloat64) {
  return tensor_of({std::ssize(values)}, values, dtype);
}

inline Reals reals_in(const Tensor& tensor) {
  return cast(tensor, DType::kFloat64).to_vector<double>();
}

inline testing::AssertionResult holds(const Tensor& tensor, const Reals& expected,
                                      double tolerance = 1e-6) {
  const Reals actual = reals_in(tensor);
  bool same = actual.size() == expected.size();
  for (size_t i = 0; same && i < actual.size(); ++i) {
    same = actual[i] == expected[i] || std::abs(actual[i] - expected[i]) <= tolerance ||
           (std::isnan(actual[i]) && std::isnan(expected[i]));
  }
  return same ? testing::AssertionSuccess()
              : testing::AssertionFailure() << "it holds " << testing::PrintToString(actual);
}

}  // namespace tensan::test

#define EXPECT_HOLDS(tensor, ...) EXPECT_TRUE(::tensan::test::holds(tensor, __VA_ARGS__))
