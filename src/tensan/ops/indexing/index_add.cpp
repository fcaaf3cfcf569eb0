#include "tensan/ops/indexing/family.h"
#include "tensan/ops/indexing/indexing.h"

namespace tensan {
namespace internal {
namespace {

Specs infer_index_add(InputSpecs inputs, const Params& params) {
  check_representable(inputs[0].dtype, params, "alpha");
  check_no_overflow(working_dtype(inputs[0].dtype), params.scalar("alpha"), "alpha");
  return infer_slice_update(inputs, params.integer("axis"), "input", "source");
}

// Calls visitor(place in input, place in source, count) for each stretch that the two share.
// Threads take separate columns, so that repeated indices are added in order.
template <class Visitor>
void for_each_stretch(std::span<const InputView> inputs, const Params& params,
                      const Visitor& visitor) {
  const Shape& shape = inputs[0].shape;
  const Around whole(shape, axis_position(shape, params.integer("axis")));
  const Indices index(inputs[1], "index", whole.extent, OutOfRange::kRefuse);
  if (count_of(inputs[2]) == 0) return;
  constexpr int64_t kColumns = 256;
  const int64_t strips = div_ceil(whole.inner, kColumns);
  parallel_each(whole.outer * strips, index.size() * std::min(whole.inner, kColumns),
                [&](int64_t item) {
                  const int64_t outer = item / strips;
                  const int64_t column = item % strips * kColumns;
                  for (int64_t i = 0; i < index.size(); ++i) {
                    visitor((((outer * whole.extent) + index[i]) * whole.inner) + column,
                            (((outer * index.size()) + i) * whole.inner) + column,
                            std::min(kColumns, whole.inner - column));
                  }
                });
}

void index_add_kernel(const KernelArgs& args) {
  visit_working<kWorkingDTypes>(args.inputs[0].dtype, [&]<class T> {
    const T alpha = Source<T>(Constant(kDTypeOf<T>, args.params, "alpha"))[0];
    const Source<T> source(args.inputs[2]);
    const Sink<T> sums(args.outputs[0]);
    convert_all(args.inputs[0], sums);
    for_each_stretch(args.inputs, args.params, [&](int64_t to, int64_t from, int64_t count) {
      for (int64_t i = 0; i < count; ++i)
        sums[to + i] = plus(sums[to + i], times(alpha, source[from + i]));
    });
  });
}

void index_add_backward(const Backward& args) {
  if (args.targets[0].present) convert_all(args.grads[0], args.targets[0]);
  if (!args.targets[2].present) return;
  visit_working(args.inputs[0].dtype, [&]<class T> {
    const auto alpha = static_cast<T>(args.params.real("alpha"));
    const Source<T> grad(args.grads[0]);
    const Sink<T> target(args.targets[2]);
    for_each_stretch(args.inputs, args.params, [&](int64_t from, int64_t to, int64_t count) {
      for (int64_t i = 0; i < count; ++i) target[to + i] = alpha * grad[from + i];
    });
  });
}

void index_add_reference(const KernelArgs& args) {
  const InputView& source = args.inputs[2];
  const StagedOutput sums(args.outputs[0], widest_dtype(source.dtype));
  const int axis = axis_position(sums.shape, args.params.integer("axis"));
  const Number alpha = get(Constant(sums.dtype, args.params, "alpha"), 0);
  copy_elements(args.inputs[0], 0, sums, 0, count_of(sums));
  for (int64_t i = 0; i < count_of(source); ++i) {
    Position at = unravel(i, source.shape);
    at[axis] = get(args.inputs[1], at[axis]).integer();
    const int64_t place = ravel(at, sums.shape);
    put(sums, place, get(as_input(sums), place) + (alpha * get(source, i)));
  }
}

Sample sample_index_add(Sampler& sampler, DType dtype) {
  const Shape shape = sampler.shape(1);
  const auto axis = static_cast<int>(sampler.axis(shape));
  const int64_t count = shape[axis] == 0 ? 0 : sampler.extent(shape[axis] + 2);
  return {{sampler.tensor(dtype, shape), sampler.indices({count}, shape[axis]),
           sampler.tensor(dtype, shape.with(axis, count))},
          {{"axis", axis}, {"alpha", dtype == DType::kBool ? 1 : sampler.between(1, 3)}}};
}

}  // namespace

void add_index_add(OpList& list) {
  list.add({.name = "index_add",
            .summary = "A copy of input with alpha * source[i] added to slice index[i]",
            .inputs = {{"input"}, {"index", InputRole::kIndex}, {"source"}},
            .params = {{"axis", 0}, {"alpha", 1.0}},
            .dtypes = kAnyDType,
            .infer = infer_index_add,
            .kernel = index_add_kernel,
            .gradient = gradient_from<index_add_backward>,
            .reference = index_add_reference,
            .sample = sample_index_add});
}

}  // namespace internal

Tensor index_add(const Tensor& input, const Tensor& index, const Tensor& source, Integer axis,
                 Scalar alpha) {
  return internal::call_op("index_add", {input, index, source}, {{"axis", axis}, {"alpha", alpha}});
}

}  // namespace tensan
