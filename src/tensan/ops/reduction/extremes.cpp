// max, min, argmax and argmin.

#include "tensan/ops/reduction/family.h"
#include "tensan/ops/reduction/reduction.h"
#include "tensan/ops/support/simd.h"

namespace tensan {
namespace internal {
namespace {

template <bool kPlace>
Specs infer_extreme(InputSpecs inputs, const Params& params) {
  if (rows_of(inputs[0], params).length == 0) {
    fail("expected elements along the reduced axes, got shape {}", to_string(inputs[0].shape));
  }
  return reduction_result(inputs[0], params, kPlace ? DType::kInt64 : inputs[0].dtype);
}

template <class T>
T extreme_of(const T* x, int64_t count, bool largest) {
  if constexpr (std::is_integral_v<T>) {
    return largest ? *std::max_element(x, x + count) : *std::min_element(x, x + count);
  } else {
    return (largest ? vector_kernels<T>().max : vector_kernels<T>().min)(x, count);
  }
}

template <class T>
bool is_tie(T a, T b) {
  return a == b || (is_nan(a) && is_nan(b));
}

// Long rows are cut into pieces, so that even a single one is shared among threads.
template <class T>
void find_extremes(const T* x, int64_t rows, int64_t length, bool largest, T* out) {
  constexpr int64_t kPiece = 65536;
  const int64_t pieces = div_ceil(length, kPiece);
  const Scratch<T> partial("partial results", pieces > 1 ? rows * pieces : 0);
  parallel_each(rows * pieces, std::min(length, kPiece), [&](int64_t item) {
    const int64_t start = item % pieces * kPiece;
    (pieces > 1 ? partial.data() : out)[item] = extreme_of(
        x + ((item / pieces * length) + start), std::min(kPiece, length - start), largest);
  });
  if (pieces > 1) find_extremes(partial.data(), rows, pieces, largest, out);
}

void find_extremes(const KernelArgs& args, bool largest, bool wants_place) {
  const Rows rows = rows_of(args.inputs[0], args.params);
  visit_working<kWorkingReals>(args.inputs[0].dtype, [&]<class T> {
    const Source<T> x(args.inputs[0], rows.axes);
    if (!wants_place) {
      return find_extremes(x.at(0), rows.count, rows.length, largest,
                           Sink<T>(args.outputs[0]).at(0));
    }
    const Scratch<T> values("extremes", rows.count);
    find_extremes(x.at(0), rows.count, rows.length, largest, values.data());
    const Sink<int64_t> places(args.outputs[0]);
    parallel_each(rows.count, rows.length, [&](int64_t row) {
      int64_t place = 0;
      while (!is_tie(x[(row * rows.length) + place], values[row])) ++place;
      places[row] = place;
    });
  });
}

// As in PyTorch's amax, ties share the gradient.
void extreme_backward(const Backward& args) {
  const Rows rows = rows_of(args.inputs[0], args.params);
  visit_working(args.inputs[0].dtype, [&]<class T> {
    const Source<T> x(args.inputs[0], rows.axes);
    const Source<T> y(args.outputs[0]);
    const Source<T> grad(args.grads[0]);
    const Sink<T> target(args.targets[0], rows.axes);
    parallel_each(rows.count, rows.length, [&](int64_t row) {
      const int64_t first = row * rows.length;
      int64_t ties = 0;
      for (int64_t i = first; i < first + rows.length; ++i) ties += is_tie(x[i], y[row]) ? 1 : 0;
      const T share = grad[row] / static_cast<T>(ties);
      for (int64_t i = first; i < first + rows.length; ++i)
        target[i] = is_tie(x[i], y[row]) ? share : 0;
    });
  });
}

template <bool kLargest, bool kPlace>
Number plain_extreme(const std::vector<Number>& terms, const Params& /*params*/) {
  size_t best = 0;
  for (size_t i = 1; i < terms.size() && !terms[best].is_nan(); ++i) {
    if (terms[i].is_nan() || (kLargest ? terms[best] < terms[i] : terms[i] < terms[best])) best = i;
  }
  return kPlace ? static_cast<int64_t>(best) : terms[best];
}

Sample sample_extreme(Sampler& sampler, DType dtype) {
  const Shape shape = sampler.shape();
  Sample sample = sample_reduction(sampler, sampler.tensor(dtype, shape, Specials::kExtreme));
  if (shape.element_count() == 0) sample.params.set("axis", std::vector<int64_t>());
  return sample;
}

template <bool kLargest, bool kPlace>
void add_extreme(OpList& list, const char* name, const char* summary) {
  add_reduction(
      list,
      {.name = name,
       .summary = summary,
       .dtypes = kOrderedDTypes,
       .infer = infer_extreme<kPlace>,
       .kernel = [](const KernelArgs& args) { find_extremes(args, kLargest, kPlace); },
       .gradient = kPlace ? nullptr : gradient_from<extreme_backward>,
       .reference =
           [](const KernelArgs& args) { reduce_plainly(args, plain_extreme<kLargest, kPlace>); },
       .sample = sample_extreme,
       .accuracy = Accuracy::kExact});
}

}  // namespace

void add_extremes(OpList& list) {
  add_extreme<true, false>(list, "max", "The largest element, or NaN");
  add_extreme<false, false>(list, "min", "The smallest element, or NaN");
  add_extreme<true, true>(list, "argmax", "The place of the first largest element, or NaN");
  add_extreme<false, true>(list, "argmin", "The place of the first smallest element, or NaN");
}

}  // namespace internal

Tensor max(const Tensor& a, const IntList& axis, bool keepdims) {
  return internal::call_reduction("max", a, axis, keepdims);
}
Tensor min(const Tensor& a, const IntList& axis, bool keepdims) {
  return internal::call_reduction("min", a, axis, keepdims);
}
Tensor argmax(const Tensor& a, const IntList& axis, bool keepdims) {
  return internal::call_reduction("argmax", a, axis, keepdims);
}
Tensor argmin(const Tensor& a, const IntList& axis, bool keepdims) {
  return internal::call_reduction("argmin", a, axis, keepdims);
}

}  // namespace tensan
