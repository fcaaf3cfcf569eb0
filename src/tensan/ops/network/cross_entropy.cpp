// The loss at each position is -sum over classes of share * log(probability), where a class's share
// is its weight times its smoothed target. With class indices and no smoothing, only one
// share is nonzero.

#include <numeric>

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
        inputs_(inputs),
        labels_(inputs[1]),
        weight_(inputs[2]),
        ignore_index_(params.integer("ignore_index")) {
    const bool averages = params.word("reduction") == "mean";
    if (averages) divisor = are_classes ? 0 : static_cast<double>(rows.count);
    for (int64_t row = 0; are_classes && row < rows.count; ++row) {
      if (is_ignored(row)) continue;
      if (label(row) < 0 || label(row) >= rows.length) {
        fail("target[{}] is {}, which is out of range for {} classes", row, label(row),
             rows.length);
      }
      if (averages) divisor += weight(label(row));
    }
  }

  // The scores, and the target if it holds probabilities.
  RowOperands operands(const OutputView* out = nullptr) const {
    return {rows.axes, &inputs_[0], are_classes ? nullptr : &inputs_[1], out};
  }

  int64_t label(int64_t row) const { return labels_.index_at(row); }
  bool is_ignored(int64_t row) const { return are_classes && label(row) == ignore_index_; }
  double weight(int64_t index) const { return weight_.present ? weight_[index] : 1; }

  double share(int64_t index, double wanted) const {
    return weight(index) *
           ((wanted * (1 - smoothing)) + (smoothing / static_cast<double>(rows.length)));
  }

  // Calls visitor(place in the piece, share) for the classes that count.
  template <class T, class Visitor>
  void for_each_share(const Band<T>& band, const Piece<T>& p, const Visitor& visitor) const {
    const int64_t row = band.first_row() + p.row;
    if (is_ignored(row)) return;
    const int64_t labelled = are_classes ? label(row) - p.start : -1;
    if (are_classes && smoothing == 0) {
      if (labelled >= 0 && labelled < p.length) visitor(labelled, weight(p.start + labelled));
      return;
    }
    for (int64_t i = 0; i < p.length; ++i)
      visitor(i, share(p.start + i, are_classes ? T(i == labelled) : p.other[i]));
  }

  const Rows rows;
  const bool are_classes;
  const double smoothing;
  double divisor = 1;

 private:
  const std::span<const InputView> inputs_;
  const Elements labels_;
  const Source<double> weight_;
  const int64_t ignore_index_;
};

void cross_entropy_kernel(const KernelArgs& args) {
  const Targets targets(args.inputs, args.params);
  const bool reduces = args.params.word("reduction") != "none";
  const Elements results(args.outputs[0]);
  const VectorKernels<double>& simd = vector_kernels<double>();
  const RowPlan plan(working_dtype(args.inputs[0].dtype), targets.operands());
  const Scratch<double> totals("totals", plan.band_count());
  visit_working(plan.dtype, [&]<class T> {
    for_each_segment<T>(plan, 1, [&](Band<T>& band, int64_t /*segment*/) {
      const PerRow<Exponentials> sums = summarise<Exponentials>(band);
      PerRow<double> losses(band);
      band.read([&](const Piece<T>& p) {
        const double log_total = sums[p.row].log_total();
        targets.for_each_share(band, p, [&](int64_t i, double share) {
          losses[p.row] += share * (log_total - (p.x[i] - sums[p.row].largest));
        });
      });
      if (!reduces) losses.store(results);
      totals[band.index()] = simd.sum(&losses[0], band.row_count());
    });
  });
  if (reduces)
    put(args.outputs[0], 0, simd.sum(totals.data(), plan.band_count()) / targets.divisor);
}

// The gradient with respect to each row's loss.
PerRow<double> loss_gradients(const BandMemory& band, const InputView& grad, double divisor) {
  PerRow<double> result = count_of(grad) == 1 ? PerRow<double>(band, get(grad, 0).real())
                                              : PerRow<double>(band, Elements(grad));
  for (int64_t row = 0; row < band.row_count(); ++row) result[row] /= divisor;
  return result;
}

template <class T>
void differentiate_by_scores(Band<T>& band, const Targets& targets, const PerRow<double>& grad) {
  PerRow<double> shares(band);
  band.read([&](const Piece<T>& p) {
    targets.for_each_share(band, p, [&](int64_t /*i*/, double share) { shares[p.row] += share; });
  });
  write_softmax(
      band, [&](int64_t row) { return grad[row] * shares[row]; },
      [&](const Piece<T>& p) {
        if (targets.is_ignored(band.first_row() + p.row)) std::fill_n(p.out, p.length, 0);
        targets.for_each_share(band, p, [&](int64_t i, double share) {
          p.out[i] -= static_cast<T>(grad[p.row] * share);
        });
      });
}

template <class T>
void differentiate_by_probabilities(Band<T>& band, const Targets& targets,
                                    const PerRow<double>& grad) {
  const PerRow<Exponentials> sums = summarise<Exponentials>(band);
  band.write([&](const Piece<T>& p) {
    const double log_total = sums[p.row].log_total();
    const double factor = grad[p.row] * (1 - targets.smoothing);
    for (int64_t i = 0; i < p.length; ++i) {
      p.out[i] = static_cast<T>(factor * targets.weight(p.start + i) *
                                (log_total - (p.x[i] - sums[p.row].largest)));
    }
  });
}

template <class T>
void differentiate_entropy(const Backward& args) {
  const Targets targets(args.inputs, args.params);
  for (const size_t input : {0U, 1U}) {
    if (!args.targets[input].present) continue;
    const auto differentiate =
        input == 0 ? differentiate_by_scores<T> : differentiate_by_probabilities<T>;
    for_each_band<T>(targets.operands(&args.targets[input]), [&](Band<T>& band) {
      differentiate(band, targets, loss_gradients(band, args.grads[0], targets.divisor));
    });
  }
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
      const auto index = static_cast<int64_t>(i);
      const double wanted = targets.are_classes ? (targets.label(row) == index ? 1 : 0)
                                                : get(args.inputs[1], scores[i]).real();
      loss -= targets.share(index, wanted) * std::log(std::exp(x[scores[i]]) / total);
    }
  }
  const OutputView& output = args.outputs[0];
  if (args.params.word("reduction") == "none")
    return convert(DType::kFloat64, losses.data(), output.dtype, output.data, count_of(output));
  put(output, 0, std::accumulate(losses.begin(), losses.end(), 0.0) / targets.divisor);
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
