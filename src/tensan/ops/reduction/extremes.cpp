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

// A row's maximum or minimum, as a summary in the sense of support/rows.h.
template <class T, bool kLargest, bool kPlace>
struct Extreme {
  void add(const T* x, int64_t length) {
    const T value = extreme_of(x, length, kLargest);
    int64_t first = 0;
    while (kPlace && loses_to(value) && !is_tie(x[first], value)) ++first;
    merge({value, first, length});
  }

  void merge(const Extreme& later) {
    if (loses_to(later.best)) {
      best = later.best;
      place = count + later.place;
    }
    count += later.count;
  }

  bool loses_to(T value) const {
    return count == 0 ||
           (!is_nan(best) && (is_nan(value) || (kLargest ? value > best : value < best)));
  }

  T best;
  int64_t place;
  int64_t count;
};

template <bool kLargest, bool kPlace>
void extreme_kernel(const KernelArgs& args) {
  const InputView& x = args.inputs[0];
  visit_working<kWorkingReals>(x.dtype, [&]<class T> {
    using Summary = Extreme<T, kLargest, kPlace>;
    reduce_rows<Summary, T>(x, rows_of(x, args.params).axes, args.outputs[0],
                            [](const Summary& row) {
                              if constexpr (kPlace) return row.place;
                              if constexpr (!kPlace) return row.best;
                            });
  });
}

// As in PyTorch's amax, ties share the gradient.
void extreme_backward(const Backward& args) {
  const Elements results(args.outputs[0]);
  const Elements grads(args.grads[0]);
  visit_working(args.inputs[0].dtype, [&]<class T> {
    for_each_band<T>(gradient_rows(args), [&](Band<T>& band) {
      const PerRow<T> y(band, results);
      const PerRow<T> grad(band, grads);
      PerRow<int64_t> ties(band);
      band.read([&](const Piece<T>& p) {
        const T best = y[p.row];
        ties[p.row] += std::count_if(p.x, p.x + p.length, [best](T x) { return is_tie(x, best); });
      });
      band.write([&](const Piece<T>& p) {
        const T best = y[p.row];
        const T share = grad[p.row] / static_cast<T>(ties[p.row]);
        for (int64_t i = 0; i < p.length; ++i) p.out[i] = is_tie(p.x[i], best) ? share : 0;
      });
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
  add_reduction(list, {.name = name,
                       .summary = summary,
                       .dtypes = kOrderedDTypes,
                       .infer = infer_extreme<kPlace>,
                       .kernel = extreme_kernel<kLargest, kPlace>,
                       .gradient = kPlace ? nullptr : gradient_from<extreme_backward>,
                       .reference =
                           [](const KernelArgs& args) {
                             reduce_plainly(args, plain_extreme<kLargest, kPlace>);
                           },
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
