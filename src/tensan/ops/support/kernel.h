// What most built-in kernels need.
#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <cstring>
#include <limits>

#include "tensan/diag/fail.h"
#include "tensan/engine/parallel_for.h"
#include "tensan/ops/builtin.h"
#include "tensan/ops/sampler.h"
#include "tensan/ops/support/shapes.h"
#include "tensan/ops/support/staging.h"
#include "tensan/tensor/convert.h"
#include "tensan/tensor/scratch.h"

namespace tensan::internal {

using Specs = std::vector<TensorSpec>;
using InputSpecs = std::span<const TensorSpec>;
using Complex = std::complex<double>;

inline constexpr DTypeSet kInexactDTypes = kFloatDTypes | kComplexDTypes;
inline constexpr DTypeSet kNumberDTypes = kIntegerDTypes | kInexactDTypes;
inline constexpr DTypeSet kOrderedDTypes = DTypeSet{DType::kBool} | kIntegerDTypes | kFloatDTypes;

// Kernels are compiled for four working types, and the other dtypes are converted on the way in and
// out. Integers wrap as they are narrowed, so computing them in int64 gives the same results.
inline constexpr DTypeSet kWorkingFloats = {DType::kFloat32, DType::kFloat64};
inline constexpr DTypeSet kWorkingReals = kWorkingFloats | DTypeSet{DType::kInt64};
inline constexpr DTypeSet kWorkingDTypes = kWorkingReals | DTypeSet{DType::kComplex128};

constexpr DType working_dtype(DType dtype) {
  if (kComplexDTypes.contains(dtype)) return DType::kComplex128;
  if (!kFloatDTypes.contains(dtype)) return DType::kInt64;
  return dtype == DType::kFloat64 ? dtype : DType::kFloat32;
}

constexpr DType widest_dtype(DType dtype) {
  return kFloatDTypes.contains(dtype) ? DType::kFloat64 : working_dtype(dtype);
}

// As visit, with the working type of `dtype`.
template <DTypeSet kSet = kWorkingFloats, class Visitor>
void visit_working(DType dtype, const Visitor& visitor) {
  visit<kSet>(working_dtype(dtype), visitor);
}

template <class T>
inline constexpr T kInfinity = std::numeric_limits<T>::infinity();

template <class T>
bool is_nan(T value) {
  return value != value;  // NOLINT(misc-redundant-expression): it serves integers too.
}

// Arithmetic in which integers wrap.
template <class T>
T plus(T a, T b) {
  if constexpr (std::is_integral_v<T>) __builtin_add_overflow(a, b, &a);
  if constexpr (!std::is_integral_v<T>) a += b;
  return a;
}
template <class T>
T minus(T a, T b) {
  if constexpr (std::is_integral_v<T>) __builtin_sub_overflow(a, b, &a);
  if constexpr (!std::is_integral_v<T>) a -= b;
  return a;
}
template <class T>
T times(T a, T b) {
  if constexpr (std::is_integral_v<T>) __builtin_mul_overflow(a, b, &a);
  if constexpr (!std::is_integral_v<T>) a *= b;
  return a;
}

// For a count of at least 0 and a positive divisor.
constexpr int64_t div_ceil(int64_t count, int64_t divisor) {
  return (count / divisor) + (count % divisor > 0 ? 1 : 0);
}

// The grain for a parallel_for whose items each take about `steps` simple operations. Less than a
// chunk's worth is not worth waking a worker for.
inline int64_t grain_for(int64_t steps) {
  constexpr int64_t kStepsPerChunk = 32768;
  return std::max<int64_t>(1, kStepsPerChunk / std::max<int64_t>(1, steps));
}

// Calls body(i) for each i below `count`, in parallel.
template <class Body>
void parallel_each(int64_t count, int64_t steps_each, const Body& body) {
  tensan::parallel_for(0, count, grain_for(steps_each), [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) body(i);
  });
}

inline int64_t count_of(const TensorSpec& spec) { return spec.shape.element_count(); }
inline int64_t width_of(DType dtype) { return static_cast<int64_t>(element_bytes(dtype)); }

// Element `index` of a dense view, in row-major order.
template <class Byte>
Byte* address(const BasicTensorView<Byte>& view, int64_t index) {
  return view.data + (index * width_of(view.dtype));
}

inline void copy_elements(const InputView& from, int64_t from_index, const OutputView& to,
                          int64_t to_index, int64_t count = 1) {
  convert(from.dtype, address(from, from_index), to.dtype, address(to, to_index), count);
}

inline void clear(const OutputView& view) { fill(view.dtype, view.data, count_of(view), 0); }

// A scratch tensor.
struct Temporary : OutputView {
  Temporary(const char* name, DType element_dtype, const Shape& extents)
      : OutputView{{element_dtype, extents}}, memory(name, extents.element_count(), element_dtype) {
    data = memory.bytes();
  }

  Scratchpad memory;
};

// The arguments of a gradient kernel that ignores GradRequest: it overwrites every element of each
// target that is `present`, and honour_requests() does the rest. The kernel is not called if the
// outputs are empty.
struct Backward {
  std::span<const InputView> inputs;
  std::span<const InputView> outputs;
  std::span<const InputView> grads;
  std::span<const OutputView> targets;
  const Params& params;
};

void honour_requests(void (*backward)(const Backward&), const GradientArgs& args);

template <void (*kBackward)(const Backward&)>
void gradient_from(const GradientArgs& args) {
  honour_requests(kBackward, args);
}

// A rank-0 view of a number or a parameter, converted as by `cast`. A large integer stays exact.
class Constant : public InputView {
 public:
  Constant(DType element_dtype, const Scalar& value);
  Constant(DType element_dtype, const Params& params, std::string_view name);
  Constant(const Constant&) = delete;
  Constant& operator=(const Constant&) = delete;

 private:
  alignas(Complex) std::array<std::byte, sizeof(Complex)> element_;
};

// These throw Error unless the dtype holds the number exactly or, for a float dtype, can round it.
void check_representable(DType dtype, const Scalar& number, std::string_view name);
void check_representable(DType dtype, const Params& params, std::string_view name);

// Throws Error if the dtype would make a finite number infinite, which would spoil arithmetic.
void check_no_overflow(DType dtype, const Scalar& number, std::string_view name);

// A threshold rounded as the values of this dtype were, so that a score of 0.1 does not beat a
// threshold of 0.1. A threshold that would round to 0 is kept as it is, so that it still separates
// zero from the rest.
double rounded_threshold(double threshold, DType dtype);

}  // namespace tensan::internal
