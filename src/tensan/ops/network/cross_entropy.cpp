// Each place's loss is -sum over classes of share * log(probability). With class indices and no
// smoothing, only one share is not zero.

#include "tensan/ops/network/family.h"
#include "tensan/ops/support/statistics.h"

namespace tensan {
namespace internal {
namespace {

AxisSet class_axis(const Shape& shape) { return only_axis(shape.rank() > 1 ? 1 : 0); }

Specs infer_cross_entropy(InputSpecs inputs, const Params& params) {
  expect_rank(inputs[0], "input", 1);
  expect_between(params, "label_smoothing", 0, 1);
  const TensorSpec& input = inputs[0];
  const Shape places = reduced(input.shape, class_axis(input.shape), /*keep_axes=*/false);
  if (inputs[1].dtype != input.dtype && !kIndexDTypes.contains(inputs[1].dtype)) {
    fail("expected the dtype of target to be int32, int64 or {}, got {}", to_string(input.dtype),
         to_string(inputs[1].dtype));
  }
  expect_shape(inputs[1], "target", inputs[1].dtype == input.dtype ? input.shape : places);
  expect_shape(inputs[2], "weight", {Rows(input.shape, class_axis(input.shape)).length});
  return {{input.dtype, params.word("reduction") == "none" ? places : Shape{}}};
}

class Targets {
 public:
  Targets(std::span<const InputView> inputs, const Params& params)
      : rows(inputs[0].shape, class_axis(inputs[0].shape)),
        are_classes(kIndexDTypes.contains(inputs[1].dtype)),
        smoothing(params.real("label_smoothing")),
        values_(inputs[1], widest_dtype(inputs[1].dtype), are_classes ? 0 : rows.axes),
        weight_(inputs[2]),
        ignore_index_(params.integer("ignore_index")) {
    if (params.word("reduction") == "mean")
      divisor = are_classes ? 0 : static_cast<double>(rows.count);
    for (int64_t row = 0; are_classes && row < rows.count; ++row) {
      if (is_ignored(row)) continue;
      if (label(row) < 0 || label(row) >= rows.length) {
        fail("target[{}] is {}, which is out of range for {} classes", row, label(row),
             rows.length);
      }
      if (params.word("reduction") == "mean") divisor += weight(label(row));
    }
  }

  int64_t label(int64_t row) const { return reinterpret_cast<const int64_t*>(values_.data)[row]; }
  bool is_ignored(int64_t row) const { return are_classes && label(row) == ignore_index_; }
  double weight(int64_t index) const { return weight_.present ? weight_[index] : 1; }

  double share(int64_t row, int64_t index) const {
    const double wanted =
        are_classes ? (label(row) == index ? 1 : 0)
                    : reinterpret_cast<const double*>(values_.data)[(row * rows.length) + index];
    return weight(index) *
           ((wanted * (1 - smoothing)) + (smoothing / static_cast<double>(rows.length)));
  }

  // Calls visitor(class, share) for the classes that count.
  template <class Visitor>
  void for_each_share(int64_t row, const Visitor& visitor) const {
    if (is_ignored(row)) return;
    if (are_classes && smoothing == 0) return visitor(label(row), weight(label(row)));
    for (int64_t i = 0; i < rows.length; ++i) visitor(i, share(row, i));
  }

  const Rows rows;
  const bool are_classes;
  const double smoothing;
  double divisor = 1;

 private:
  const StagedInput values_;
  const Source<double> weight_;
  const int64_t ignore_index_;
};

void store_losses(const KernelArgs& args, const Targets& targets, const double* losses) {
  const OutputView& output = args.outputs[0];
  if (args.params.word("reduction") == "none")
    return convert(DType::kFloat64, losses, output.dtype, output.data, count_of(output));
  put(output, 0, vector_kernels<double>().sum(losses, targets.rows.count) / targets.divisor);
}

void cross_entropy_kernel(const KernelArgs& args) {
  const Targets targets(args.inputs, args.params);
  const Rows& rows = targets.rows;
  const Scratch<double> losses("losses", rows.count);
  visit_working(args.inputs[0].dtype, [&]<class T> {
    const Source<T> x(args.inputs[0], rows.axes);
    const VectorKernels<T>& simd = vector_kernels<T>();
    parallel_each(rows.count, rows.length + 16, [&](int64_t row) {
      const T* scores = x.at(row * rows.length);
      const T largest = simd.max(scores, rows.length);
      const double log_total = std::log(sum_of_exps(simd, scores, rows.length, largest));
      losses[row] = 0;
      targets.for_each_share(row, [&](int64_t i, double share) {
        losses[row] += share * (log_total - (double{scores[i]} - largest));
      });
    });
  });
  store_losses(args, targets, losses.data());
}

template <class T>
void differentiate_entropy(const Backward& args) {
  const Targets targets(args.inputs, args.params);
  const Rows& rows = targets.rows;
  const Source<T> x(args.inputs[0], rows.axes);
  const Source<double> grad(args.grads[0]);
  const Sink<T> by_input(args.targets[0], rows.axes);
  const Sink<T> by_target(args.targets[1], args.targets[1].present ? rows.axes : 0);
  const VectorKernels<T>& simd = vector_kernels<T>();
  parallel_each(rows.count, rows.length + 16, [&](int64_t row) {
    const int64_t start = row * rows.length;
    const double factor = grad[count_of(grad) == 1 ? 0 : row] / targets.divisor;
    const T largest = simd.max(x.at(start), rows.length);
    if (by_target.present) {
      const double log_total = std::log(sum_of_exps(simd, x.at(start), rows.length, largest));
      for (int64_t i = 0; i < rows.length; ++i) {
        by_target[start + i] = static_cast<T>(factor * (1 - targets.smoothing) * targets.weight(i) *
                                              (log_total - (x[start + i] - largest)));
      }
    }
    if (!by_input.present) return;
    T* out = by_input.at(start);
    if (targets.is_ignored(row)) return fill(by_input.dtype, out, rows.length, 0);
    double shares = 0;
    targets.for_each_share(row, [&](int64_t /*i*/, double share) { shares += share; });
    simd.shifted_exp(x.at(start), largest, out, rows.length);
    simd.rescale(out, 0, static_cast<T>(factor * shares / simd.sum(out, rows.length)), 0, out,
                 rows.length);
    targets.for_each_share(
        row, [&](int64_t i, double share) { out[i] -= static_cast<T>(factor * share); });
  });
}

void cross_entropy_backward(const Backward& args) {
  visit_working(args.inputs[0].dtype, [&]<class T> { differentiate_entropy<T>(args); });
}

void cross_entropy_reference(const KernelArgs& args) {
  const Targets targets(args.inputs, args.params);
  const Source<double> x(args.inputs[0]);
  std::vector<double> losses;
  for (const auto& scores : groups_along(x.shape, targets.rows.axes)) {
    const auto row = std::ssize(losses);
    double total = 0;
    for (const int64_t i : scores) total += std::exp(x[i]);
    double& loss = losses.emplace_back(0);
    for (size_t i = 0; i < scores.size() && !targets.is_ignored(row); ++i) {
      loss -=
          targets.share(row, static_cast<int64_t>(i)) * std::log(std::exp(x[scores[i]]) / total);
    }
  }
  store_losses(args, targets, losses.data());
}

Sample sample_cross_entropy(Sampler& sampler, DType dtype) {
  Shape shape = sampler.shape(1);
  const int axis = shape.rank() > 1 ? 1 : 0;
  shape = shape.with(axis, std::max<int64_t>(shape[axis], 1));
  Sample sample = {
      {sampler.tensor(dtype, shape, -3, 3)},
      {sample_reduction_param(sampler), {"label_smoothing", sampler.coin() ? 0.25 : 0.0}}};
  if (sampler.one_in(3)) {
    sample.inputs.push_back(sampler.tensor(dtype, shape, 0, 1 / static_cast<double>(shape[axis])));
  } else {
    sample.inputs.push_back(sampler.indices(reduced(shape, only_axis(axis), false), shape[axis]));
    if (sampler.coin()) sample.params.set("ignore_index", 1);
  }
  if (sampler.coin()) sample.inputs.push_back(sampler.tensor(dtype, {shape[axis]}, 0.5, 2));
  return sample;
}

}  // namespace

void add_cross_entropy(OpList& list) {
  list.add({.name = "cross_entropy",
            .summary = "The loss of scores (N, C, ...) against class indices or probabilities",
            .inputs = {{"input"},
                       {"target", InputRole::kOther},
                       optional_input("weight", /*differentiable=*/false)},
            .params = {{"ignore_index", -100}, reduction_param(), {"label_smoothing", 0.0}},
            .dtypes = kFloatDTypes,
            .infer = infer_cross_entropy,
            .kernel = cross_entropy_kernel,
            .gradient = gradient_from<cross_entropy_backward>,
            .reference = cross_entropy_reference,
            .sample = sample_cross_entropy,
            .sample_invalid = [](Sampler& sampler, DType dtype) -> Sample {
              return {{sampler.tensor(dtype, {2, 3}),
                       Tensor::full(DType::kInt64, {2}, sampler.coin() ? -1 : 3)}};
            }});
}

}  // namespace internal

Tensor cross_entropy(const Tensor& input, const Tensor& target,
                     const CrossEntropyOptions& options) {
  return internal::call_op("cross_entropy", {input, target, options.weight},
                           {{"ignore_index", options.ignore_index},
                            internal::reduction_param(options.reduction),
                            {"label_smoothing", options.label_smoothing}});
}

}  // namespace tensan
