// concatenate and split.

#include "tensan/ops/call.h"
#include "tensan/ops/layout/family.h"
#include "tensan/ops/layout/layout.h"
#include "tensan/ops/registry.h"

namespace tensan {
namespace internal {
namespace {

constexpr int64_t kMostSections = 65536;

// A stretch of one axis of a tensor.
struct Part {
  int64_t start;
  int64_t extent;
};

// A walk from the whole tensor to a dense tensor that holds one part of it.
struct PartWalk {
  PartWalk(const AxisSplit& whole, Part part) : offset(part.start * whole.inner) {
    const int64_t length = part.extent * whole.inner;
    from_whole.add({whole.outer, whole.extent * whole.inner, length}).add({length, 1, 1});
  }

  void extract(const InputView& whole, const OutputView& part) const {
    if (count_of(part) == 0) return;
    from_whole.copy_in_parallel(address(whole, offset), part.data, element_bytes(part.dtype));
  }

  Walk from_whole;
  int64_t offset;
};

Specs infer_concatenate(InputSpecs inputs, const Params& params) {
  if (!params.is_none("axis")) expect_rank(inputs[0], "arrays[0]", 1);
  Shape shape = inputs[0].shape;
  const int axis = axis_or_flatten(shape, params);
  for (size_t i = 1; i < inputs.size(); ++i) {
    const Shape next = params.is_none("axis") ? Shape{count_of(inputs[i])} : inputs[i].shape;
    if (next.rank() != shape.rank() || next.with(axis, 0) != shape.with(axis, 0)) {
      fail("expected arrays[{}] to have shape {} except on axis {}, got {}", i,
           to_string(inputs[0].shape), axis, to_string(next));
    }
    shape = shape.with(axis, checked_add(shape[axis], next[axis]));
  }
  return {{inputs[0].dtype, shape}};
}

// Calls visitor(i, axis, part) for each input.
template <class Visitor>
void for_each_joined(std::span<const InputView> inputs, const Params& params,
                     const Visitor& visitor) {
  int64_t start = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    Shape shape = inputs[i].shape;
    const int axis = axis_or_flatten(shape, params);
    if (shape.element_count() > 0) visitor(i, axis, Part{start, shape[axis]});
    start += shape[axis];
  }
}

void concatenate_kernel(const KernelArgs& args) {
  const OutputView& whole = args.outputs[0];
  for_each_joined(args.inputs, args.params, [&](size_t i, int axis, Part part) {
    const InputView& input = args.inputs[i];
    const Strides to = (args.params.is_none("axis") ? input.shape : whole.shape).dense_strides();
    Walk(input.shape, strides_of(input), to)
        .copy_in_parallel(input.data,
                          address(whole, part.start * AxisSplit(whole.shape, axis).inner),
                          element_bytes(whole.dtype));
  });
}

void concatenate_backward(const Backward& args) {
  for_each_joined(args.inputs, args.params, [&](size_t i, int axis, Part part) {
    if (!args.targets[i].present) return;
    PartWalk(AxisSplit(args.grads[0].shape, axis), part).extract(args.grads[0], args.targets[i]);
  });
}

int64_t place_in_whole(int64_t index, const Shape& whole, int axis, Part part) {
  Position at = unravel(index, whole.with(axis, part.extent));
  at[axis] += part.start;
  return ravel(at, whole);
}

void concatenate_reference(const KernelArgs& args) {
  const OutputView& whole = args.outputs[0];
  for_each_joined(args.inputs, args.params, [&](size_t i, int axis, Part part) {
    for (int64_t k = 0; k < count_of(args.inputs[i]); ++k) {
      copy_elements(args.inputs[i], k, whole, place_in_whole(k, whole.shape, axis, part));
    }
  });
}

Sample sample_concatenate(Sampler& sampler, DType dtype) {
  const Shape shape = sampler.shape(1);
  const auto axis = static_cast<int>(sampler.axis(shape));
  Sample sample = {{sampler.tensor(dtype, shape)},
                   {{"axis", sampler.one_in(6) ? ParamValue() : ParamValue(axis)}}};
  for (int64_t more = sampler.between(0, sampler.size() > 0 ? 1 : 3); more > 0; --more) {
    sample.inputs.push_back(
        sampler.tensor(dtype, shape.with(axis, sampler.extent(sampler.size() > 0 ? 1 : 4))));
  }
  return sample;
}

// As in NumPy, decreasing indices give parts that overlap.
std::vector<Part> parts_of(const Shape& shape, const Params& params) {
  const int64_t extent = shape[axis_position(shape, params.integer("axis"))];
  std::vector<Part> parts;
  if (params["indices_or_sections"].type() == ParamType::kInteger) {
    const int64_t count = params.integer("indices_or_sections");
    if (count < 1 || count > kMostSections || extent % count != 0) {
      fail("expected from 1 to {} sections that divide an extent of {}, got {}", kMostSections,
           extent, count);
    }
    for (int64_t i = 0; i < count; ++i) parts.push_back({i * (extent / count), extent / count});
    return parts;
  }
  int64_t start = 0;
  const auto cut = [&](int64_t stop) {
    const auto [first, count] = clamp_slice(extent, std::exchange(start, stop), stop, 1);
    parts.push_back({first, count});
  };
  for (const int64_t index : params.integers("indices_or_sections")) cut(index);
  cut(extent);
  return parts;
}

Specs infer_split(InputSpecs inputs, const Params& params) {
  expect_rank(inputs[0], "ary", 1);
  const Shape& shape = inputs[0].shape;
  const int axis = axis_position(shape, params.integer("axis"));
  Specs outputs;
  for (const Part part : parts_of(shape, params))
    outputs.push_back({inputs[0].dtype, shape.with(axis, part.extent)});
  return outputs;
}

template <class Visitor>
void for_each_section(const Shape& shape, const Params& params, const Visitor& visitor) {
  const int axis = axis_position(shape, params.integer("axis"));
  size_t next = 0;
  for (const Part part : parts_of(shape, params)) visitor(next++, axis, part);
}

void split_kernel(const KernelArgs& args) {
  const InputView& whole = args.inputs[0];
  for_each_section(whole.shape, args.params, [&](size_t i, int axis, Part part) {
    const OutputView& output = args.outputs[i];
    if (count_of(output) == 0) return;
    const Strides strides = strides_of(whole);
    Walk::gathering(output.shape, strides)
        .copy_in_parallel(address(whole, part.start * strides[whole.shape.position(axis)]),
                          output.data, element_bytes(whole.dtype));
  });
}

void split_backward(const Backward& args) {
  const OutputView& whole = args.targets[0];
  clear(whole);
  for_each_section(whole.shape, args.params, [&](size_t i, int axis, Part part) {
    const PartWalk walk(AxisSplit(whole.shape, axis), part);
    walk.from_whole.backwards().accumulate(whole.dtype, args.grads[i].data,
                                           address(whole, walk.offset));
  });
}

void split_reference(const KernelArgs& args) {
  const InputView& whole = args.inputs[0];
  for_each_section(whole.shape, args.params, [&](size_t i, int axis, Part part) {
    for (int64_t k = 0; k < count_of(args.outputs[i]); ++k) {
      copy_elements(whole, place_in_whole(k, whole.shape, axis, part), args.outputs[i], k);
    }
  });
}

Sample sample_split(Sampler& sampler, DType dtype) {
  Shape shape = sampler.shape(1);
  const auto axis = static_cast<int>(sampler.axis(shape));
  const int64_t count = sampler.between(1, 3);
  ParamValue cuts = count;
  if (sampler.coin()) {
    std::vector<int64_t> indices;
    for (int64_t i = 1; i < count; ++i) indices.push_back(sampler.between(-3, 6));
    cuts = indices;
  } else {
    shape = shape.with(axis, div_ceil(shape[axis], count) * count);
  }
  return {{sampler.tensor(dtype, shape)}, {{"indices_or_sections", cuts}, {"axis", axis}}};
}

}  // namespace

void add_joining_ops(OpList& list) {
  list.add({.name = "concatenate",
            .summary = "The arrays joined along an axis; flattened if that is none",
            .inputs = {{"arrays", InputRole::kData, Arity::kMany}},
            .params = {ParamSpec::optional("axis", ParamType::kInteger, 0)},
            .dtypes = kAnyDType,
            .infer = infer_concatenate,
            .kernel = concatenate_kernel,
            .gradient = gradient_from<concatenate_backward>,
            .reference = concatenate_reference,
            .sample = sample_concatenate,
            .accuracy = Accuracy::kExact});
  list.add(
      {.name = "split",
       .summary = "That many equal sections, or the parts between a list of indices",
       .inputs = {{"ary"}},
       .outputs = {"parts..."},
       .params = {ParamSpec::required("indices_or_sections", ParamType::kIntegers), {"axis", 0}},
       .dtypes = kAnyDType,
       .infer = infer_split,
       .kernel = split_kernel,
       .gradient = gradient_from<split_backward>,
       .reference = split_reference,
       .sample = sample_split,
       .accuracy = Accuracy::kExact});
}

}  // namespace internal

Tensor concatenate(const std::vector<Tensor>& arrays, std::optional<Integer> axis) {
  return OpCall(find_op("concatenate"), arrays, {{"axis", axis}}).run()[0];
}

std::vector<Tensor> split(const Tensor& array, Integer sections, Integer axis) {
  return internal::call_for_all("split", {array},
                                {{"indices_or_sections", sections}, {"axis", axis}});
}

std::vector<Tensor> split_at(const Tensor& array, const std::vector<int64_t>& indices,
                             Integer axis) {
  return internal::call_for_all("split", {array},
                                {{"indices_or_sections", indices}, {"axis", axis}});
}

}  // namespace tensan
