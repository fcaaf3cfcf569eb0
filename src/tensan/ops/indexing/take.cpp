// take and take_along_axis.

#include "tensan/ops/indexing/family.h"
#include "tensan/ops/indexing/indexing.h"
#include "tensan/ops/support/totals.h"

namespace tensan {
namespace internal {
namespace {

constexpr std::array kTakeModes = {"raise", "wrap", "clip"};

struct Take {
  Take(std::span<const InputView> inputs, const Params& params)
      : shape(inputs[0].shape),
        axis(axis_or_flatten(shape, params)),
        whole(shape, axis),
        index(inputs[1], "indices", whole.extent, rule_for(params.word("mode"))) {}

  static OutOfRange rule_for(std::string_view mode) {
    if (mode == "raise") return OutOfRange::kCountBack;
    return mode == "wrap" ? OutOfRange::kWrap : OutOfRange::kClip;
  }

  // The output is rows of `whole.inner` elements. Returns where `row` starts in the input.
  int64_t source(int64_t row) const {
    return ((row / index.size() * whole.extent) + index[row % index.size()]) * whole.inner;
  }

  Shape shape;
  int axis;
  AxisSplit whole;
  Indices index;
};

Specs infer_take(InputSpecs inputs, const Params& params) {
  Shape shape = inputs[0].shape;
  const int axis = axis_or_flatten(shape, params);
  return {{inputs[0].dtype, shape.drop_last(shape.rank() - axis)
                                .append(inputs[1].shape)
                                .append(shape.drop_first(axis + 1))}};
}

void take_kernel(const KernelArgs& args) {
  const Take take(args.inputs, args.params);
  const OutputView& output = args.outputs[0];
  if (count_of(output) == 0) return;
  const Elements input(args.inputs[0]);
  const Elements results(output);
  const int64_t length = take.whole.inner;
  parallel_each(count_of(output) / length, length, [&](int64_t row) {
    input.copy(take.source(row), length, results.at(row * length));
  });
}

void take_backward(const Backward& args) {
  const Take take(args.inputs, args.params);
  const int64_t length = take.whole.inner;
  const int64_t rows = count_of(args.grads[0]) / length;
  const Elements grads(args.grads[0]);
  visit_working(args.inputs[0].dtype, [&]<class T> {
    Block<T> grad(grads);
    add_up<T>(nullptr, args.targets[0], [&](const Totals<T>& totals) {
      for (int64_t row = 0; row < rows; ++row)
        totals.add(take.source(row), grad, row * length, length);
    });
  });
}

void take_reference(const KernelArgs& args) {
  const Take take(args.inputs, args.params);
  const Shape flat = take.shape.with(take.axis, take.index.size());
  for (int64_t i = 0; i < flat.element_count(); ++i) {
    Position at = unravel(i, flat);
    at[take.axis] = take.index[at[take.axis]];
    copy_elements(args.inputs[0], ravel(at, take.shape), args.outputs[0], i);
  }
}

Tensor signed_indices(Sampler& sampler, const Shape& shape, int64_t extent) {
  const auto bound = static_cast<double>(extent);
  return sampler.tensor(sampler.dtype(kIndexDTypes), shape, -bound, bound - 1);
}

Sample sample_take(Sampler& sampler, DType dtype) {
  const Shape shape = sampler.shape();
  Params params = {{"axis", sampler.one_in(4) ? ParamValue() : ParamValue(sampler.axis(shape))}};
  Shape flat = shape;
  const int axis = axis_or_flatten(flat, params);
  const int64_t extent = flat[axis];
  const Shape index = sampler.size() > 0 || extent == 0 ? Shape{extent} : sampler.small_shape(2, 4);
  const auto mode = static_cast<size_t>(sampler.between(0, 2));
  params.set("mode", kTakeModes[mode]);
  return {
      {sampler.tensor(dtype, shape), signed_indices(sampler, index, extent * (mode == 0 ? 1 : 3))},
      params};
}

Sample sample_bad_place(Sampler& sampler, DType dtype) {
  return {{sampler.tensor(dtype, {3}), Tensor::full(DType::kInt32, {1}, sampler.coin() ? -4 : 3)}};
}

Specs infer_take_along(InputSpecs inputs, const Params& params) {
  if (!params.is_none("axis")) expect_rank(inputs[0], "arr", 1);
  Shape shape = inputs[0].shape;
  const int axis = axis_or_flatten(shape, params);
  expect_rank(inputs[1], "indices", shape.rank(), shape.rank());
  return {{inputs[0].dtype, broadcast(shape.with(axis, 1), inputs[1].shape)}};
}

// Maps the output's elements, in row-major order, to offsets in the input. A run is one pass of
// the innermost loop.
class Sources {
 public:
  Sources(std::span<const InputView> inputs, const Params& params, const Shape& output)
      : shape_(inputs[0].shape),
        axis_(axis_or_flatten(shape_, params)),
        index_(inputs[1], "indices", shape_[axis_], OutOfRange::kCountBack) {
    Strides strides = broadcast_strides(shape_, output);
    step_ = std::exchange(strides[shape_.position(axis_)], 0);
    walk_ = Walk(output, broadcast_strides(inputs[1].shape, output), strides);
  }

  int64_t run_length() const { return walk_.inner().extent; }
  int64_t run_count() const { return walk_.size() / run_length(); }

  // The range of input offsets that a run may read.
  Interval reach(int64_t run) const {
    const int64_t first = walk_.offsets_of(run * run_length())[1];
    return {first, first + ((run_length() - 1) * walk_.inner().to_step) +
                       (step_ * (shape_[axis_] - 1)) + 1};
  }

  // Calls visitor(place in the output, place in the input) for a part of one run.
  template <class Visitor>
  void for_each(int64_t first, int64_t count, const Visitor& visitor) const {
    const auto [from, to] = walk_.offsets_of(first);
    const Walk::Axis steps = walk_.inner();
    for (int64_t i = 0; i < count; ++i)
      visitor(first + i, to + (i * steps.to_step) + (step_ * index_[from + (i * steps.from_step)]));
  }

 private:
  Shape shape_;
  int axis_;
  Indices index_;
  int64_t step_;
  Walk walk_;
};

void take_along_kernel(const KernelArgs& args) {
  const Sources sources(args.inputs, args.params, args.outputs[0].shape);
  const Elements input(args.inputs[0]);
  const Elements results(args.outputs[0]);
  const int64_t length = sources.run_length();
  tensan::parallel_for(
      0, count_of(args.outputs[0]), grain_for(2), [&](int64_t first, int64_t last) {
        while (first < last) {
          const int64_t count = std::min(last - first, length - (first % length));
          sources.for_each(first, count,
                           [&](int64_t to, int64_t from) { input.copy(from, 1, results.at(to)); });
          first += count;
        }
      });
}

void take_along_backward(const Backward& args) {
  const Sources sources(args.inputs, args.params, args.grads[0].shape);
  const Elements grads(args.grads[0]);
  Block<double> block(grads);
  const int64_t length = sources.run_length();
  add_up<double>(nullptr, args.targets[0], [&](const Totals<double>& totals) {
    for (int64_t run = 0; run < sources.run_count(); ++run) {
      if (!totals.overlaps(sources.reach(run))) continue;
      for_each_block(run * length, length, [&](int64_t first, int64_t count) {
        const double* grad = block.read(first, count);
        sources.for_each(first, count,
                         [&](int64_t from, int64_t to) { totals.add(to, grad[from - first]); });
      });
    }
  });
}

void take_along_reference(const KernelArgs& args) {
  Shape shape = args.inputs[0].shape;
  const int axis = axis_or_flatten(shape, args.params);
  const OutputView& output = args.outputs[0];
  for (int64_t i = 0; i < count_of(output); ++i) {
    Position at = unravel(i, output.shape);
    const int64_t place = get(args.inputs[1], ravel(at, args.inputs[1].shape)).integer();
    at[axis] = place < 0 ? place + shape[axis] : place;
    copy_elements(args.inputs[0], ravel(at, shape), output, i);
  }
}

Sample sample_take_along(Sampler& sampler, DType dtype) {
  const Shape shape = sampler.shape(1);
  if (sampler.one_in(8)) {
    const int64_t count = shape.element_count();
    return {{sampler.tensor(dtype, shape), signed_indices(sampler, {count}, count)},
            {{"axis", ParamValue()}}};
  }
  const auto axis = static_cast<int>(sampler.axis(shape));
  Shape index = shape.with(axis, shape[axis] == 0 ? 0 : sampler.extent(shape[axis] + 2));
  Shape data = shape;
  for (int other = 0; other < shape.rank(); ++other) {
    if (shape.position(other) == shape.position(axis) || !sampler.one_in(3)) continue;
    Shape& narrowed = sampler.coin() ? index : data;
    narrowed = narrowed.with(other, 1);
  }
  return {{sampler.tensor(dtype, data), signed_indices(sampler, index, shape[axis])},
          {{"axis", axis}}};
}

}  // namespace

void add_take_ops(OpList& list) {
  list.add(
      {.name = "take",
       .summary = "The slices at these indices along an axis, or elements of the flattened tensor",
       .inputs = {{"a"}, {"indices", InputRole::kIndex}},
       .params = {ParamSpec::optional("axis", ParamType::kInteger),
                  ParamSpec::choice("mode", "raise wrap clip")},
       .dtypes = kAnyDType,
       .infer = infer_take,
       .kernel = take_kernel,
       .gradient = gradient_from<take_backward>,
       .reference = take_reference,
       .sample = sample_take,
       .sample_invalid = sample_bad_place,
       .accuracy = Accuracy::kExact});
  list.add({.name = "take_along_axis",
            .summary = "From each line along an axis, the elements at that line's indices",
            .inputs = {{"arr"}, {"indices", InputRole::kIndex}},
            .params = {ParamSpec::optional("axis", ParamType::kInteger, -1)},
            .dtypes = kAnyDType,
            .infer = infer_take_along,
            .kernel = take_along_kernel,
            .gradient = gradient_from<take_along_backward>,
            .reference = take_along_reference,
            .sample = sample_take_along,
            .sample_invalid = sample_bad_place,
            .accuracy = Accuracy::kExact});
}

}  // namespace internal

Tensor take(const Tensor& a, const Tensor& indices, std::optional<Integer> axis, TakeMode mode) {
  return internal::call_op(
      "take", {a, indices},
      {{"axis", axis}, {"mode", internal::kTakeModes.at(static_cast<size_t>(mode))}});
}

Tensor take_along_axis(const Tensor& a, const Tensor& indices, std::optional<Integer> axis) {
  return internal::call_op("take_along_axis", {a, indices}, {{"axis", axis}});
}

}  // namespace tensan
