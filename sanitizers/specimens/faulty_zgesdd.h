#pragma once

#include <complex>
#include <vector>

#include "fuzz/lapack_harness.h"

using Complex = std::complex<double>;

// Calls LAPACKE directly, with an `rwork` of the right count of Element. Only double is right.
template <class Element>
void untyped_zgesdd(const tensan::fuzz::GesddProblem<Complex>& problem);

// A matrix that is large enough for zgesdd to reach the second half of `rwork`.
class ThirtyByThirty {
 public:
  ThirtyByThirty();
  tensan::fuzz::GesddProblem<Complex> problem();

  // Through the typed call.
  void decompose(std::span<double> rwork);

 private:
  static constexpr int64_t kOrder = 30;
  std::vector<Complex> a_;
  std::vector<double> s_;
  std::vector<Complex> u_;
  std::vector<Complex> vt_;
};
