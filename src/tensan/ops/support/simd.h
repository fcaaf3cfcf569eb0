// Vector loops, compiled by Highway for several instruction sets and chosen at run time.
#pragma once

#include <cstdint>

namespace tensan::internal {

// Computes `count` results from dense arrays. `out` may be one of `in`.
using ElementLoop = void (*)(const void* const* in, void* out, int64_t count);

template <class T>
struct VectorKernels {
  ElementLoop add, subtract, multiply, divide;
  ElementLoop sqrt, exp, log, tanh, sigmoid;

  // The rounding error does not grow with `count`.
  double (*sum)(const T* x, int64_t count);

  // These return NaN if any element is NaN, and an infinity if `count` is 0.
  T (*max)(const T* x, int64_t count);
  T (*min)(const T* x, int64_t count);

  // out[i] = exp(x[i] - shift).
  void (*shifted_exp)(const T* x, T shift, T* out, int64_t count);

  // out[i] = (x[i] - shift) * factor + offset.
  void (*rescale)(const T* x, T shift, T factor, T offset, T* out, int64_t count);
};

// For float and double.
template <class T>
const VectorKernels<T>& vector_kernels();

}  // namespace tensan::internal
