#pragma once

#include <complex>
#include <cstdint>
#include <span>

#include "tensan/lapack/gesdd.h"

namespace tensan::fuzz {

// The arguments of gesdd, but for its scratch arrays.
template <lapack::Scalar T>
struct GesddProblem {
  lapack::Job job;
  int64_t m;
  int64_t n;
  std::span<T> a;
  int64_t lda;
  std::span<lapack::Real<T>> s;
  std::span<T> u;
  int64_t ldu;
  std::span<T> vt;
  int64_t ldvt;
  lapack::GesddScratch scratch;
};

using ZgesddDriver = void (*)(const GesddProblem<std::complex<double>>&);

// Calls gesdd with every array fenced at the size that its contract gives, and checks the result.
// If there is a `zgesdd`, it replaces the typed call for complex double.
void fuzz_lapack(std::span<const uint8_t> input, ZgesddDriver zgesdd = nullptr);

}  // namespace tensan::fuzz
