// The operators that are a strided walk over their input: reshape, transpose, broadcast_to, tile
// and slice.

#include "tensan/ops/layout/family.h"
#include "tensan/ops/layout/layout.h"
#include "tensan/ops/support/sum.h"

namespace tensan {
namespace internal {
namespace {

struct Plan {
  Shape shape;  // The output's.
  Walk walk = {};
  int64_t offset = 0;  // Of the first element that is taken.
};

using Planner = Plan (*)(const Shape& shape, const Strides& own, const Params& params);

std::vector<int64_t> list_of(std::span<const int64_t> values) {
  return {values.begin(), values.end()};
}

Plan plan_reshape(const Shape& shape, const Strides& own, const Params& params) {
  std::vector<int64_t> extents = list_of(params.integers("shape"));
  const auto unknown = std::ranges::find(extents, -1);
  if (unknown != extents.end()) {
    if (std::ranges::count(extents, -1) > 1)
      fail("expected at most one extent of -1, got {}", to_string(params["shape"]));
    *unknown = 1;
    const int64_t known = Shape(extents).element_count();
    if (known == 0)
      fail("expected no extent of 0 beside one of -1, got {}", to_string(params["shape"]));
    *unknown = shape.element_count() / known;
  }
  const Shape result(extents);
  if (result.element_count() != shape.element_count()) {
    fail("expected a shape with the {} elements of {}, got ({})", shape.element_count(),
         to_string(shape), to_string(params["shape"]));
  }
  return {result, Walk::gathering(shape, own)};
}

std::vector<int> permutation(const Shape& shape, const Params& params) {
  std::vector<int> axes;
  if (params.is_none("axes")) {
    for (int axis = shape.rank() - 1; axis >= 0; --axis) axes.push_back(axis);
    return axes;
  }
  AxisSet seen = 0;
  for (const int64_t axis : params.integers("axes"))
    seen |= only_axis(axes.emplace_back(axis_position(shape, axis)));
  if (std::ssize(axes) != shape.rank() || seen != only_axis(shape.rank()) - 1) {
    fail("expected axes to name each axis of shape {} once, got ({})", to_string(shape),
         to_string(params["axes"]));
  }
  return axes;
}

Plan plan_transpose(const Shape& shape, const Strides& own, const Params& params) {
  std::vector<int64_t> extents;
  Strides strides = {};
  for (const int axis : permutation(shape, params)) {
    strides[extents.size()] = own[shape.position(axis)];
    extents.push_back(shape[axis]);
  }
  return {Shape(extents), Walk::gathering(Shape(extents), strides)};
}

Plan plan_broadcast(const Shape& shape, const Strides& own, const Params& params) {
  const Shape target(params.integers("shape"));
  if (broadcast(shape, target) != target) {
    fail("expected a shape that {} broadcasts to, got {}", to_string(shape), to_string(target));
  }
  return {target, Walk::gathering(target, broadcast_strides(shape, own, target))};
}

Shape with_rank(Shape shape, int rank) {
  while (shape.rank() < rank) shape = Shape{1}.append(shape);
  return shape;
}

Plan plan_tile(const Shape& input, const Strides& own, const Params& params) {
  for (const int64_t count : params.integers("reps")) {
    if (count < 0) fail("expected reps to be at least 0, got {}", count);
  }
  const Shape reps = with_rank(Shape(params.integers("reps")), input.rank());
  const Shape shape = with_rank(input, reps.rank());
  Plan plan = {shape};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    plan.shape = plan.shape.with(axis, checked_multiply(shape[axis], reps[axis]));
  }
  if (plan.shape.element_count() == 0) return plan;
  const Strides strides = broadcast_strides(input, own, shape);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const int64_t step = plan.shape.dense_strides()[shape.position(axis)];
    plan.walk.add({reps[axis], 0, shape[axis] * step});
    plan.walk.add({shape[axis], strides[shape.position(axis)], step});
  }
  return plan;
}

struct Range {
  int axis;
  int64_t first;
  int64_t step;
  int64_t count;
};

Range range_of(const Shape& shape, const Params& params) {
  if (shape.rank() == 0) fail("expected a to have at least 1 axis, got shape ()");
  const int axis = axis_position(shape, params.integer("axis"));
  const int64_t step = params.is_none("step") ? 1 : params.integer("step");
  if (step == 0) fail("expected a step other than 0");
  const auto bound = [&](const char* name, bool at_end) {
    return params.is_none(name) ? (at_end ? INT64_MAX : INT64_MIN) : params.integer(name);
  };
  const auto [first, count] =
      clamp_slice(shape[axis], bound("start", step < 0), bound("stop", step > 0), step);
  return {axis, first, count > 1 ? step : 1, count};
}

Plan plan_slice(const Shape& shape, const Strides& own, const Params& params) {
  const Range range = range_of(shape, params);
  const Shape result = shape.with(range.axis, range.count);
  Strides strides = own;
  int64_t& stride = strides[shape.position(range.axis)];
  const int64_t offset = range.count > 0 ? range.first * stride : 0;
  stride *= range.step;
  return {result, Walk::gathering(result, strides), offset};
}

template <Planner kPlanner>
Specs infer_strided(InputSpecs inputs, const Params& params) {
  return {
      {inputs[0].dtype, kPlanner(inputs[0].shape, inputs[0].shape.dense_strides(), params).shape}};
}

void follow(Planner planner, const KernelArgs& args) {
  const InputView& input = args.inputs[0];
  const Plan plan = planner(input.shape, strides_of(input), args.params);
  plan.walk.copy_in_parallel(address(input, plan.offset), args.outputs[0].data,
                             element_bytes(input.dtype));
}

// The gradient of an operator whose walk reads no element twice.
template <Planner kPlanner>
void follow_back(const Backward& args) {
  const OutputView& target = args.targets[0];
  const Plan plan = kPlanner(target.shape, target.shape.dense_strides(), args.params);
  if (plan.walk.size() < count_of(target)) clear(target);
  plan.walk.backwards().copy_in_parallel(args.grads[0].data, address(target, plan.offset),
                                         element_bytes(target.dtype));
}

void broadcast_backward(const Backward& args) { sum_to_shape(args.grads[0], args.targets[0]); }

// Splits each axis of the result in two, the repeats and the input's own axis, and sums
// over the repeats.
void tile_backward(const Backward& args) {
  const InputView& grad = args.grads[0];
  const Shape shape = with_rank(args.targets[0].shape, grad.shape.rank());
  Shape unfolded;
  AxisSet repeats = 0;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (grad.shape[axis] > shape[axis]) {
      repeats |= only_axis(unfolded.rank());
      unfolded = unfolded.append({grad.shape[axis] / shape[axis]});
    }
    if (shape[axis] > 1) unfolded = unfolded.append({shape[axis]});
  }
  sum_over({{grad.dtype, unfolded}, grad.data}, repeats, args.targets[0]);
}

void reshape_reference(const KernelArgs& args) {
  gather_plainly(args, [&](const Position& at) { return ravel(at, args.outputs[0].shape); });
}

void transpose_reference(const KernelArgs& args) {
  const Shape& shape = args.inputs[0].shape;
  const std::vector<int> axes = permutation(shape, args.params);
  gather_plainly(args, [&](const Position& at) {
    Position source = at;
    for (size_t i = 0; i < axes.size(); ++i) source[axes[i]] = at.places[i];
    return ravel(source, shape);
  });
}

// Also the reference for broadcast_to, which is a special case of tiling.
void tile_reference(const KernelArgs& args) {
  const Shape& shape = args.inputs[0].shape;
  gather_plainly(args, [&](Position at) {
    for (int axis = -shape.rank(); axis < 0; ++axis) at[axis] %= shape[axis];
    return ravel(at, shape);
  });
}

void slice_reference(const KernelArgs& args) {
  const Range range = range_of(args.inputs[0].shape, args.params);
  gather_plainly(args, [&](Position at) {
    at[range.axis] = range.first + (at[range.axis] * range.step);
    return ravel(at, args.inputs[0].shape);
  });
}

std::vector<int64_t> shuffled(Sampler& sampler, std::vector<int64_t> values) {
  for (int64_t i = 1; i < std::ssize(values); ++i) {
    std::swap(values[static_cast<size_t>(i)], values[static_cast<size_t>(sampler.between(0, i))]);
  }
  return values;
}

Sample sample_reshape(Sampler& sampler, DType dtype) {
  const Shape shape = sampler.shape();
  std::vector<int64_t> extents = shuffled(sampler, list_of(shape.extents()));
  if (sampler.coin()) extents.push_back(1);
  if (shape.element_count() > 0 && !extents.empty() && sampler.coin()) {
    extents.erase(extents.begin() + 1, extents.begin() + sampler.between(1, std::ssize(extents)));
    extents[0] = -1;
  }
  return {{sampler.tensor(dtype, shape)}, {{"shape", extents}}};
}

Sample sample_transpose(Sampler& sampler, DType dtype) {
  const Shape shape = sampler.shape();
  std::vector<int64_t> axes;
  for (int axis = 0; axis < shape.rank(); ++axis)
    axes.push_back(sampler.coin() ? axis - shape.rank() : axis);
  return {{sampler.tensor(dtype, shape)},
          {{"axes", sampler.coin() ? ParamValue(shuffled(sampler, axes)) : ParamValue()}}};
}

Sample sample_broadcast(Sampler& sampler, DType dtype) {
  const Shape shape = sampler.shape();
  return {{sampler.tensor(dtype, sampler.broadcastable(shape))},
          {{"shape", list_of(shape.extents())}}};
}

Sample sample_tile(Sampler& sampler, DType dtype) {
  const Shape reps = sampler.size() > 0 ? Shape{2} : sampler.small_shape(3, 3);
  return {{sampler.tensor(dtype, sampler.shape(0, 3))}, {{"reps", list_of(reps.extents())}}};
}

Sample sample_slice(Sampler& sampler, DType dtype) {
  const Shape shape = sampler.shape(1);
  Sample sample = {{sampler.tensor(dtype, shape)}, {{"axis", sampler.axis(shape)}}};
  for (const char* name : {"start", "stop", "step"}) {
    if (sampler.coin()) sample.params.set(name, sampler.between(1, 4) * (sampler.coin() ? -1 : 1));
  }
  return sample;
}

template <Planner kPlanner, void (*kBackward)(const Backward&) = follow_back<kPlanner>>
void add_strided(OpList& list, const char* name, const char* summary,
                 const std::vector<ParamSpec>& params, decltype(OpRecord::reference) reference,
                 decltype(OpRecord::sample) sample) {
  list.add({.name = name,
            .summary = summary,
            .inputs = {{"a"}},
            .params = params,
            .dtypes = kAnyDType,
            .infer = infer_strided<kPlanner>,
            .kernel = [](const KernelArgs& args) { follow(kPlanner, args); },
            .gradient = gradient_from<kBackward>,
            .reference = reference,
            .sample = sample,
            .accuracy = Accuracy::kExact});
}

}  // namespace

void add_strided_ops(OpList& list) {
  using enum ParamType;
  add_strided<plan_reshape>(list, "reshape",
                            "The same elements in another shape; one extent may be -1",
                            {ParamSpec::required("shape", kIntegers).or_name("newshape")},
                            reshape_reference, sample_reshape);
  add_strided<plan_transpose>(list, "transpose", "The axes in another order; by default reversed",
                              {ParamSpec::optional("axes", kIntegers)}, transpose_reference,
                              sample_transpose);
  add_strided<plan_broadcast, broadcast_backward>(
      list, "broadcast_to", "a, repeated along new axes and those of extent 1",
      {ParamSpec::required("shape", kIntegers)}, tile_reference, sample_broadcast);
  add_strided<plan_tile, tile_backward>(list, "tile", "a, repeated along each axis",
                                        {ParamSpec::required("reps", kIntegers)}, tile_reference,
                                        sample_tile);
  add_strided<plan_slice>(list, "slice", "a[start:stop:step] along one axis",
                          {{"axis", 0},
                           ParamSpec::optional("start", kInteger),
                           ParamSpec::optional("stop", kInteger),
                           ParamSpec::optional("step", kInteger, 1)},
                          slice_reference, sample_slice);
}

void add_layout_ops(OpList& list) {
  add_strided_ops(list);
  add_joining_ops(list);
  add_pad(list);
  add_triangle_ops(list);
}

}  // namespace internal

Tensor reshape(const Tensor& a, const std::vector<int64_t>& shape) {
  return internal::call_op("reshape", {a}, {{"shape", shape}});
}
Tensor transpose(const Tensor& a, const IntList& axes) {
  return internal::call_op("transpose", {a}, {{"axes", axes.list}});
}
Tensor broadcast_to(const Tensor& array, const Shape& shape) {
  return internal::call_op("broadcast_to", {array},
                           {{"shape", internal::list_of(shape.extents())}});
}
Tensor tile(const Tensor& a, const IntList& reps) {
  return internal::call_op("tile", {a}, {{"reps", reps.list}});
}
Tensor slice(const Tensor& a, Integer axis, std::optional<Integer> start,
             std::optional<Integer> stop, Integer step) {
  return internal::call_op("slice", {a},
                           {{"axis", axis}, {"start", start}, {"stop", stop}, {"step", step}});
}

}  // namespace tensan
