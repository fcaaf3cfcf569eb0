#include "tensan/ops/indexing/family.h"
#include "tensan/ops/indexing/indexing.h"
#include "tensan/ops/support/totals.h"

namespace tensan {
namespace internal {
namespace {

Specs infer_index_add(InputSpecs inputs, const Params& params) {
  check_representable(inputs[0].dtype, params, "alpha");
  check_no_overflow(working_dtype(inputs[0].dtype), params.scalar("alpha"), "alpha");
  return infer_slice_update(inputs, params.integer("axis"), "input", "source");
}

// Pairs each contiguous stretch of the source with the stretch of the input that it is added to.
struct SharedStretches {
  static constexpr int64_t kColumns = 256;

  SharedStretches(std::span<const InputView> inputs, const Params& params)
      : whole(inputs[0].shape, axis_position(inputs[0].shape, params.integer("axis"))),
        index(inputs[1], "index", whole.extent, OutOfRange::kRefuse) {}

  // Calls visitor(block, place in input, place in source, count) for at least the stretches that
  // lie in `window` of the input. Threads take separate columns, so that repeated indices are
  // added in order.
  template <class T, class Visitor>
  void for_each(Interval window, const Elements& blocked, const Visitor& visitor) const {
    if (window.size() == 0 || index.size() == 0) return;
    const int64_t strips = div_ceil(whole.inner, kColumns);
    const int64_t slab = whole.extent * whole.inner;
    const int64_t first_outer = window.first / slab;
    parallel_each((div_ceil(window.last, slab) - first_outer) * strips,
                  index.size() * std::min(whole.inner, kColumns), [&](int64_t item) {
                    const int64_t outer = first_outer + (item / strips);
                    const int64_t column = item % strips * kColumns;
                    Block<T> block(blocked);
                    for (int64_t i = 0; i < index.size(); ++i) {
                      visitor(block, (outer * slab) + (index[i] * whole.inner) + column,
                              (((outer * index.size()) + i) * whole.inner) + column,
                              std::min(kColumns, whole.inner - column));
                    }
                  });
  }

  AxisSplit whole;
  Indices index;
};

void index_add_kernel(const KernelArgs& args) {
  const SharedStretches stretches(args.inputs, args.params);
  const Elements source(args.inputs[2]);
  visit_working<kWorkingDTypes>(args.inputs[0].dtype, [&]<class T> {
    const T alpha = Source<T>(Constant(kDTypeOf<T>, args.params, "alpha"))[0];
    add_up<T>(&args.inputs[0], args.outputs[0], [&](const Totals<T>& totals) {
      stretches.for_each<T>(
          totals.window, source, [&](Block<T>& terms, int64_t to, int64_t from, int64_t count) {
            totals.add(to, terms, from, count, [alpha](T term) { return times(alpha, term); });
          });
    });
  });
}

void index_add_backward(const Backward& args) {
  const InputView& grad = args.grads[0];
  if (args.targets[0].present) convert_all(grad, args.targets[0]);
  if (!args.targets[2].present) return;
  const SharedStretches stretches(args.inputs, args.params);
  const Elements grads(grad);
  const Elements target(args.targets[2]);
  visit_working(grad.dtype, [&]<class T> {
    const auto alpha = static_cast<T>(args.params.real("alpha"));
    stretches.for_each<T>({0, count_of(grad)}, grads,
                          [&](Block<T>& block, int64_t from, int64_t to, int64_t count) {
                            const T* terms = block.read(from, count);
                            Block<T>(target).write(to, count, [&](T* out) {
                              for (int64_t i = 0; i < count; ++i) out[i] = alpha * terms[i];
                            });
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
