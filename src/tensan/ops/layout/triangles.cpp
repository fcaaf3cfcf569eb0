// tril and triu. As in NumPy, a vector stands for every row of a square matrix.

#include "tensan/ops/layout/family.h"
#include "tensan/ops/layout/layout.h"
#include "tensan/ops/support/sum.h"

namespace tensan {
namespace internal {
namespace {

Specs infer_triangle(InputSpecs inputs, const Params& /*params*/) {
  expect_rank(inputs[0], "m", 1);
  const Shape& shape = inputs[0].shape;
  return {{inputs[0].dtype, shape.rank() == 1 ? shape.append(shape) : shape}};
}

void keep_triangle(const InputView& input, const OutputView& output, int64_t k, bool lower) {
  const int64_t rows = output.shape[-2];
  const int64_t columns = output.shape[-1];
  k = std::clamp(k, -rows - 1, columns + 1);
  const Elements elements(input);
  parallel_each(count_of(output) / columns, columns, [&](int64_t row) {
    const int64_t border = std::clamp<int64_t>((row % rows) + k + (lower ? 1 : 0), 0, columns);
    const int64_t first = lower ? 0 : border;
    fill(output.dtype, address(output, row * columns), columns, 0);
    elements.read((input.shape.rank() == 1 ? 0 : row * columns) + first,
                  lower ? border : columns - border, output.dtype,
                  address(output, (row * columns) + first));
  });
}

template <bool kLower>
void triangle_backward(const Backward& args) {
  const InputView& grad = args.grads[0];
  const int64_t k = args.params.integer("k");
  if (args.targets[0].shape.rank() > 1) return keep_triangle(grad, args.targets[0], k, kLower);
  const Temporary rows("rows", grad.dtype, grad.shape);
  keep_triangle(grad, rows, k, kLower);
  sum_to_shape(as_input(rows), args.targets[0]);
}

template <bool kLower>
void triangle_reference(const KernelArgs& args) {
  const OutputView& output = args.outputs[0];
  const int64_t k = args.params.integer("k");
  clear(output);
  for (int64_t i = 0; i < count_of(output); ++i) {
    Position at = unravel(i, output.shape);
    if (kLower ? at[-1] - at[-2] <= k : at[-1] - at[-2] >= k) {
      copy_elements(args.inputs[0], ravel(at, args.inputs[0].shape), output, i);
    }
  }
}

template <bool kLower>
void add_triangle(OpList& list, const char* name, const char* summary) {
  list.add({.name = name,
            .summary = summary,
            .inputs = {{"m"}},
            .params = {{"k", 0}},
            .dtypes = kAnyDType,
            .infer = infer_triangle,
            .kernel =
                [](const KernelArgs& args) {
                  keep_triangle(args.inputs[0], args.outputs[0], args.params.integer("k"), kLower);
                },
            .gradient = gradient_from<triangle_backward<kLower>>,
            .reference = triangle_reference<kLower>,
            .sample = [](Sampler& sampler, DType dtype) -> Sample {
              return {{sampler.tensor(dtype, sampler.shape(sampler.size() > 0 ? 2 : 1))},
                      {{"k", sampler.between(-5, 5)}}};
            },
            .accuracy = Accuracy::kExact});
}

}  // namespace

void add_triangle_ops(OpList& list) {
  add_triangle<true>(list, "tril", "Each matrix with zeros above diagonal k");
  add_triangle<false>(list, "triu", "Each matrix with zeros below diagonal k");
}

}  // namespace internal

Tensor tril(const Tensor& m, Integer k) { return internal::call_op("tril", {m}, {{"k", k}}); }
Tensor triu(const Tensor& m, Integer k) { return internal::call_op("triu", {m}, {{"k", k}}); }

}  // namespace tensan
