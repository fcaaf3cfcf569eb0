#include "tensan/ops/linalg/family.h"
#include "tensan/ops/support/product.h"

namespace tensan {
namespace internal {
namespace {

// The shapes with each vector made into a matrix.
struct MatmulShapes {
  MatmulShapes(const Shape& x1, const Shape& x2)
      : left(x1.rank() == 1 ? Shape{1, x1[0]} : x1),
        right(x2.rank() == 1 ? Shape{x2[0], 1} : x2),
        result(broadcast(left.drop_last(2), right.drop_last(2)).append({left[-2], right[-1]})) {}

  Shape left;
  Shape right;
  Shape result;
};

Specs infer_matmul(InputSpecs inputs, const Params& /*params*/) {
  expect_rank(inputs[0], "x1", 1);
  expect_rank(inputs[1], "x2", 1);
  const MatmulShapes shapes(inputs[0].shape, inputs[1].shape);
  if (shapes.left[-1] != shapes.right[-2]) {
    fail("expected x2 to have {} rows, as x1 of shape {} has columns, got shape {}",
         shapes.left[-1], to_string(inputs[0].shape), to_string(inputs[1].shape));
  }
  check_product_size(shapes.left[-2], shapes.right[-1], shapes.left[-1]);
  Shape result = shapes.result.drop_last(2);
  if (inputs[0].shape.rank() > 1) result = result.append({shapes.left[-2]});
  if (inputs[1].shape.rank() > 1) result = result.append({shapes.right[-1]});
  return {{inputs[0].dtype, result}};
}

void matmul_kernel(const KernelArgs& args) {
  const MatmulShapes shapes(args.inputs[0].shape, args.inputs[1].shape);
  multiply_stacks({args.inputs[0], shapes.left}, {args.inputs[1], shapes.right},
                  reshaped(args.outputs[0], shapes.result));
}

void matmul_backward(const Backward& args) {
  MatmulShapes shapes(args.inputs[0].shape, args.inputs[1].shape);
  // A stack times one matrix is one taller product, whose gradients need no sum over the stack.
  const int64_t rows = shapes.left.drop_last(1).element_count();
  if (shapes.right.rank() == 2 && rows <= INT32_MAX)
    shapes = {{rows, shapes.left[-1]}, shapes.right};
  const Matrices grad = {args.grads[0], shapes.result};
  if (args.targets[0].present) {
    multiply_stacks(grad, {args.inputs[1], shapes.right, /*transposed=*/true},
                    reshaped(args.targets[0], shapes.left));
  }
  if (args.targets[1].present) {
    multiply_stacks({args.inputs[0], shapes.left, /*transposed=*/true}, grad,
                    reshaped(args.targets[1], shapes.right));
  }
}

void matmul_reference(const KernelArgs& args) {
  const MatmulShapes shapes(args.inputs[0].shape, args.inputs[1].shape);
  std::array<std::vector<Number>, 2> factors;
  for (const size_t side : {0U, 1U}) {
    for (int64_t i = 0; i < count_of(args.inputs[side]); ++i)
      factors[side].push_back(get(args.inputs[side], i));
  }
  for (int64_t i = 0; i < shapes.result.element_count(); ++i) {
    Position row = unravel(i, shapes.result);
    Position column = row;
    row[-1] = column[-2] = 0;
    const int64_t left = ravel(row, shapes.left);
    const int64_t right = ravel(column, shapes.right);
    Number total = int64_t{0};
    for (int64_t k = 0; k < shapes.left[-1]; ++k) {
      total = total + (factors[0][static_cast<size_t>(left + k)] *
                       factors[1][static_cast<size_t>(right + (k * shapes.right[-1]))]);
    }
    put(args.outputs[0], i, total);
  }
}

Sample sample_matmul(Sampler& sampler, DType dtype) {
  if (sampler.size() > 0) {
    const int64_t side = (sampler.size() / 600) + 1;
    const Shape left = sampler.coin() ? Shape{side, 41} : Shape{(side / 8) + 1, 8, 41};
    return {
        {sampler.tensor(dtype, left), sampler.tensor(dtype, left.drop_last(2).append({41, 227}))}};
  }
  const Shape batch = sampler.small_shape(2, 3);
  const int64_t most = sampler.one_in(3) ? 20 : 5;
  const int64_t depth = sampler.extent(most);
  const Shape left = sampler.one_in(6)
                         ? Shape{depth}
                         : sampler.broadcastable(batch).append({sampler.extent(most), depth});
  const Shape right = sampler.one_in(6)
                          ? Shape{depth}
                          : sampler.broadcastable(batch).append({depth, sampler.extent(most)});
  return {{sampler.tensor(dtype, left), sampler.tensor(dtype, right)}};
}

}  // namespace

void add_matmul(OpList& list) {
  list.add(
      {.name = "matmul",
       .summary = "The matrix product; a vector is a row on the left and a column on the right",
       .inputs = {{"x1"}, {"x2"}},
       .dtypes = kAnyDType,
       .infer = infer_matmul,
       .kernel = matmul_kernel,
       .gradient = gradient_from<matmul_backward>,
       .reference = matmul_reference,
       .sample = sample_matmul});
}

}  // namespace internal

Tensor matmul(const Tensor& x1, const Tensor& x2) { return internal::call_op("matmul", {x1, x2}); }

}  // namespace tensan
