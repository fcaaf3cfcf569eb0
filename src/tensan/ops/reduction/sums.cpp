// sum, mean, prod and cumsum.

#include "tensan/ops/reduction/family.h"
#include "tensan/ops/reduction/reduction.h"
#include "tensan/ops/support/map.h"
#include "tensan/ops/support/sum.h"

namespace tensan {
namespace internal {
namespace {

template <class T>
using Widest = std::conditional_t<std::is_same_v<T, float>, double, T>;

DType total_dtype(DType dtype) { return kInexactDTypes.contains(dtype) ? dtype : DType::kInt64; }

Specs infer_total(InputSpecs inputs, const Params& params) {
  return reduction_result(inputs[0], params, total_dtype(inputs[0].dtype));
}

Specs infer_mean(InputSpecs inputs, const Params& params) {
  const DType dtype = inputs[0].dtype;
  return reduction_result(inputs[0], params,
                          kInexactDTypes.contains(dtype) ? dtype : DType::kFloat64);
}

template <bool kMean>
void sum_kernel(const KernelArgs& args) {
  const Rows rows = rows_of(args.inputs[0], args.params);
  sum_over(args.inputs[0], rows.axes, args.outputs[0],
           kMean ? static_cast<double>(rows.length) : 1);
}

template <bool kMean>
void sum_backward(const Backward& args) {
  const OutputView& target = args.targets[0];
  const InputView grad = with_axes_kept(args.grads[0], args);
  if (target.strides != nullptr) {
    const Elements grads(grad);
    const auto divisor = static_cast<double>(kMean ? rows_of(target, args.params).length : 1);
    for_each_band<double>(gradient_rows(args), [&](Band<double>& band) {
      const PerRow<double> each(band, grads);
      band.write(
          [&](const Piece<double>& p) { std::fill_n(p.out, p.length, each[p.row] / divisor); });
    });
  } else if constexpr (kMean) {
    const DType working = working_dtype(target.dtype);
    const Constant length(working, static_cast<double>(rows_of(target, args.params).length));
    const ElementLoop divide = working == DType::kFloat32 ? vector_kernels<float>().divide
                                                          : vector_kernels<double>().divide;
    map_elements({divide, working, working}, std::array<InputView, 2>{grad, length}, target);
  } else {
    Walk::gathering(target.shape, broadcast_strides(grad.shape, target.shape))
        .copy_in_parallel(grad.data, target.data, element_bytes(target.dtype));
  }
}

Number plain_sum(const std::vector<Number>& terms, const Params& /*params*/) {
  Number total = int64_t{0};
  for (const Number& term : terms) total = total + term;
  return total;
}

Number plain_mean(const std::vector<Number>& terms, const Params& /*params*/) {
  Complex total = 0;
  for (const Number& term : terms) total += term.complex();
  return total / static_cast<double>(terms.size());
}

Number plain_product(const std::vector<Number>& terms, const Params& /*params*/) {
  Number total = terms.empty() ? int64_t{1} : terms[0];
  for (size_t i = 1; i < terms.size(); ++i) total = total * terms[i];
  return total;
}

Sample sample_sum(Sampler& sampler, DType dtype) {
  return sample_reduction(sampler, sampler.tensor(dtype, sampler.shape(), Specials::kNonFinite));
}

void prod_kernel(const KernelArgs& args) {
  const InputView& x = args.inputs[0];
  const Elements results(args.outputs[0]);
  visit_working<kWorkingDTypes>(x.dtype, [&]<class T> {
    for_each_band<T>({rows_of(x, args.params).axes, &x}, [&](Band<T>& band) {
      PerRow<Widest<T>> totals(band, 1);
      band.read([&](const Piece<T>& p) {
        Widest<T> total = p.start == 0 ? p.x[0] : times<Widest<T>>(totals[p.row], p.x[0]);
        for (int64_t i = 1; i < p.length; ++i) total = times<Widest<T>>(total, p.x[i]);
        totals[p.row] = total;
      });
      totals.store(results);
    });
  });
}

// An element's derivative is the product of the other elements. Dividing the total by the element
// would fail at a zero.
void prod_backward(const Backward& args) {
  const Elements grads(args.grads[0]);
  for_each_band<double>(gradient_rows(args), [&](Band<double>& band) {
    // For each piece, the product of all that comes before it in its row.
    PerRow<double> before(band, grads);
    std::vector<double> starts;
    if (!band.has_whole_rows()) {
      band.read([&](const Piece<double>& p) {
        starts.push_back(before[p.row]);
        for (int64_t i = 0; i < p.length; ++i) before[p.row] *= p.x[i];
      });
    }
    PerRow<double> after(band, 1);
    band.write(
        [&](const Piece<double>& p) {
          const auto piece = static_cast<size_t>((band.tile_index() * band.row_count()) + p.row);
          double others = starts.empty() ? before[p.row] : starts[piece];
          for (int64_t i = 0; i < p.length; ++i) p.out[i] = std::exchange(others, others * p.x[i]);
          others = after[p.row];
          for (int64_t i = p.length - 1; i >= 0; --i)
            p.out[i] *= std::exchange(others, others * p.x[i]);
          after[p.row] = others;
        },
        Direction::kBackwards);
  });
}

Sample sample_prod(Sampler& sampler, DType dtype) {
  const Shape shape = sampler.shape();
  if (kFloatDTypes.contains(dtype) && sampler.coin()) {
    return sample_reduction(sampler, sampler.tensor(dtype, shape, 0.99, 1.01));
  }
  return sample_reduction(sampler, sampler.tensor(dtype, shape, Specials::kNonFinite));
}

Specs infer_cumsum(InputSpecs inputs, const Params& params) {
  Shape shape = inputs[0].shape;
  axis_or_flatten(shape, params);
  return {{total_dtype(inputs[0].dtype), shape}};
}

// `shape` is that of the operator's input. Its result may be flattened, and is dense.
template <class T>
void scan(InputView input, OutputView output, const Shape& shape, const Params& params,
          Direction direction) {
  input.shape = output.shape = shape;
  const bool backwards = direction == Direction::kBackwards;
  for_each_band<T>({.axes = listed_axes(shape, params), .x = &input, .out = &output},
                   [&](Band<T>& band) {
                     // Start from -0.0, the true identity for addition: 0.0 would turn
                     // -0.0 into 0.0.
                     PerRow<Widest<T>> totals(band, -Widest<T>(0));
                     band.write(
                         [&](const Piece<T>& p) {
                           Widest<T> total = totals[p.row];
                           for (int64_t step = 0; step < p.length; ++step) {
                             const int64_t i = backwards ? p.length - 1 - step : step;
                             total = plus<Widest<T>>(total, p.x[i]);
                             p.out[i] = static_cast<T>(total);
                           }
                           totals[p.row] = total;
                         },
                         direction);
                   });
}

void cumsum_kernel(const KernelArgs& args) {
  visit_working<kWorkingDTypes>(args.inputs[0].dtype, [&]<class T> {
    scan<T>(args.inputs[0], args.outputs[0], args.inputs[0].shape, args.params,
            Direction::kForwards);
  });
}

void cumsum_backward(const Backward& args) {
  visit_working(args.inputs[0].dtype, [&]<class T> {
    scan<T>(args.grads[0], args.targets[0], args.inputs[0].shape, args.params,
            Direction::kBackwards);
  });
}

void cumsum_reference(const KernelArgs& args) {
  Shape shape = args.inputs[0].shape;
  const int axis = axis_or_flatten(shape, args.params);
  for (const auto& group : groups_along(shape, only_axis(axis))) {
    Number total = int64_t{0};
    for (const int64_t i : group) put(args.outputs[0], i, total = total + get(args.inputs[0], i));
  }
}

Sample sample_cumsum(Sampler& sampler, DType dtype) {
  const Shape shape = sampler.shape();
  return {{sampler.tensor(dtype, shape, Specials::kNonFinite)},
          {{"axis", sampler.one_in(4) ? ParamValue() : ParamValue(sampler.axis(shape))}}};
}

}  // namespace

void add_sums(OpList& list) {
  add_reduction(list, {.name = "sum",
                       .summary = "The sum",
                       .dtypes = kAnyDType,
                       .infer = infer_total,
                       .kernel = sum_kernel<false>,
                       .gradient = gradient_from<sum_backward<false>>,
                       .reference = [](const KernelArgs& args) { reduce_plainly(args, plain_sum); },
                       .sample = sample_sum});
  add_reduction(list,
                {.name = "mean",
                 .summary = "The mean",
                 .dtypes = kAnyDType,
                 .infer = infer_mean,
                 .kernel = sum_kernel<true>,
                 .gradient = gradient_from<sum_backward<true>>,
                 .reference = [](const KernelArgs& args) { reduce_plainly(args, plain_mean); },
                 .sample = sample_sum});
  add_reduction(list,
                {.name = "prod",
                 .summary = "The product",
                 .dtypes = kAnyDType,
                 .infer = infer_total,
                 .kernel = prod_kernel,
                 .gradient = gradient_from<prod_backward>,
                 .reference = [](const KernelArgs& args) { reduce_plainly(args, plain_product); },
                 .sample = sample_prod,
                 .accuracy = Accuracy::kElementwise});
  list.add({.name = "cumsum",
            .summary = "Running sums along an axis, or of the flattened tensor",
            .inputs = {{"a"}},
            .params = {ParamSpec::optional("axis", ParamType::kInteger)},
            .dtypes = kAnyDType,
            .infer = infer_cumsum,
            .kernel = cumsum_kernel,
            .gradient = gradient_from<cumsum_backward>,
            .reference = cumsum_reference,
            .sample = sample_cumsum});
}

}  // namespace internal

Tensor sum(const Tensor& a, const IntList& axis, bool keepdims) {
  return internal::call_reduction("sum", a, axis, keepdims);
}
Tensor mean(const Tensor& a, const IntList& axis, bool keepdims) {
  return internal::call_reduction("mean", a, axis, keepdims);
}
Tensor prod(const Tensor& a, const IntList& axis, bool keepdims) {
  return internal::call_reduction("prod", a, axis, keepdims);
}
Tensor cumsum(const Tensor& a, std::optional<Integer> axis) {
  return internal::call_op("cumsum", {a}, {{"axis", axis}});
}

}  // namespace tensan
