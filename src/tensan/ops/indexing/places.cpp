// one_hot and nonzero, whose shapes depend on values.

#include "tensan/ops/indexing/family.h"
#include "tensan/ops/indexing/indexing.h"

namespace tensan {
namespace internal {
namespace {

Specs infer_one_hot(InputSpecs inputs, const Params& params) {
  const int64_t classes = expect_at_least(params, "num_classes", -1);
  if (classes == -1 && count_of(inputs[0]) == 0)
    fail("expected num_classes, since there are no indices");
  if (classes == 0) fail("expected num_classes to be at least 1, or -1, got 0");
  if (classes == -1) return {};
  return {{DType::kInt64, inputs[0].shape.append({classes})}};
}

Specs measure_one_hot(std::span<const InputView> inputs, const Params& /*params*/) {
  const Elements indices(inputs[0]);
  int64_t largest = 0;
  for (int64_t i = 0; i < count_of(inputs[0]); ++i)
    largest = std::max(largest, indices.index_at(i));
  return {{DType::kInt64, inputs[0].shape.append({checked_add(largest, 1)})}};
}

void one_hot_kernel(const KernelArgs& args) {
  const Sink<int64_t> out(args.outputs[0]);
  const int64_t classes = out.shape[-1];
  const Indices index(args.inputs[0], "indices", classes, OutOfRange::kRefuse);
  parallel_each(index.size(), classes, [&](int64_t i) {
    std::fill_n(out.at(i * classes), classes, 0);
    out[(i * classes) + index[i]] = 1;
  });
}

void one_hot_reference(const KernelArgs& args) {
  const Sink<int64_t> out(args.outputs[0]);
  const int64_t classes = out.shape[-1];
  for (int64_t i = 0; i < count_of(out); ++i) {
    out[i] = get(args.inputs[0], i / classes).integer() == i % classes ? 1 : 0;
  }
}

Sample sample_one_hot(Sampler& sampler, DType dtype) {
  const Shape shape = sampler.shape();
  const int64_t classes = sampler.between(1, sampler.size() > 0 ? 2 : 7);
  return {{sampler.tensor(dtype, shape, 0, static_cast<double>(classes - 1))},
          {{"num_classes", shape.element_count() > 0 && sampler.coin() ? -1 : classes}}};
}

// Calls visitor(first, array of "is nonzero" flags, count) for each block of elements.
template <class Visitor>
void for_each_truth(const InputView& input, const Visitor& visitor) {
  const Elements elements(input);
  Block<bool> block(elements);
  for_each_block(0, count_of(input), [&](int64_t first, int64_t count) {
    visitor(first, block.read(first, count), count);
  });
}

// As in NumPy 1, rank 0 counts as one axis.
Specs measure_nonzero(std::span<const InputView> inputs, const Params& /*params*/) {
  int64_t count = 0;
  for_each_truth(inputs[0], [&](int64_t /*start*/, const bool* is_set, int64_t length) {
    count += std::count(is_set, is_set + length, true);
  });
  return {static_cast<size_t>(std::max(inputs[0].shape.rank(), 1)),
          TensorSpec{DType::kInt64, {count}}};
}

void nonzero_kernel(const KernelArgs& args) {
  const Shape& shape = args.inputs[0].shape;
  const Sink<int64_t> first(args.outputs[0]);
  int64_t count = 0;
  for_each_truth(args.inputs[0], [&](int64_t start, const bool* is_set, int64_t length) {
    for (int64_t i = 0; i < length; ++i) {
      if (!is_set[i]) continue;
      if (count < count_of(first)) first[count] = start + i;
      ++count;
    }
  });
  if (count != count_of(first)) fail("a has changed since the call counted its elements");

  // The first output holds flat indices, until each later axis has been split off them.
  for (int axis = shape.rank() - 1; axis > 0; --axis) {
    const Sink<int64_t> places(args.outputs[static_cast<size_t>(axis)]);
    const int64_t extent = shape[axis];
    parallel_each(count, 8, [&](int64_t i) {
      places[i] = first[i] % extent;
      first[i] /= extent;
    });
  }
}

void nonzero_reference(const KernelArgs& args) {
  const InputView& input = args.inputs[0];
  int64_t count = 0;
  for (int64_t i = 0; i < count_of(input); ++i) {
    if (get(input, i).complex() == 0.0) continue;
    const Position at = unravel(i, input.shape);
    for (size_t axis = 0; axis < args.outputs.size(); ++axis)
      put(args.outputs[axis], count, at.places[axis]);
    ++count;
  }
}

}  // namespace

void add_place_ops(OpList& list) {
  list.add({.name = "one_hot",
            .summary = "A new last axis with 1 at each index and 0 elsewhere",
            .inputs = {{"indices"}},
            .params = {{"num_classes", -1}},
            .dtypes = kIndexDTypes,
            .infer = infer_one_hot,
            .measure = measure_one_hot,
            .kernel = one_hot_kernel,
            .reference = one_hot_reference,
            .sample = sample_one_hot,
            .sample_invalid = [](Sampler& sampler, DType dtype) -> Sample {
              return {{Tensor::full(dtype, {2}, sampler.coin() ? -1 : 3)}, {{"num_classes", 3}}};
            }});
  list.add({.name = "nonzero",
            .summary = "For each axis, the places of the elements that are not zero",
            .inputs = {{"a"}},
            .outputs = {"places..."},
            .dtypes = kAnyDType,
            .infer = [](InputSpecs, const Params&) { return Specs(); },
            .measure = measure_nonzero,
            .kernel = nonzero_kernel,
            .reference = nonzero_reference,
            .sample = [](Sampler& sampler, DType dtype) -> Sample {
              return {{sampler.tensor(dtype, sampler.shape(), Specials::kNonFinite)}};
            }});
}

}  // namespace internal

Tensor one_hot(const Tensor& indices, Integer num_classes) {
  return internal::call_op("one_hot", {indices}, {{"num_classes", num_classes}});
}

std::vector<Tensor> nonzero(const Tensor& a) { return internal::call_for_all("nonzero", {a}); }

}  // namespace tensan
