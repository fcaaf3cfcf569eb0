// Matrix products: BLAS where it pays, and plain loops for integers and tiny matrices.
#pragma once

#include <cstddef>
#include <cstdint>

#include "tensan/ops/support/elements.h"

namespace tensan::internal {

// A row-major matrix, or the transpose of one.
struct Factor {
  const std::byte* data;
  int64_t stride;  // Between the rows as they are stored.
  bool transposed = false;
};

// c = a * b, where a is rows x depth and b is depth x columns.
struct Product {
  DType dtype;  // A result of product_dtype().
  int64_t rows;
  int64_t columns;
  int64_t depth;
  Factor a;
  Factor b;
  std::byte* c;
  int64_t c_stride = columns;
  bool adds = false;  // Whether to add to c instead.

  void run() const;  // On this thread.

  // The tiling depends only on the product's size, so that results do not vary with
  // the thread count.
  int64_t tile_count() const;
  Product tile(int64_t index) const;
  int64_t steps() const;  // For grain_for.
};

// What to convert factors of this dtype to.
DType product_dtype(DType dtype);

// Throws Error if a size overflows BLAS's integers.
void check_product_size(int64_t rows, int64_t columns, int64_t depth);

// The elements of a view, in row-major order, seen as a stack of matrices.
struct Matrices {
  InputView view;
  Shape shape;
  bool transposed = false;
};

// Multiplies two stacks of matrices, transposed if asked, whose leading axes broadcast. The
// products are summed over any leading axis along which the output is smaller.
// A `bias` is added to each row.
void multiply_stacks(const Matrices& a, const Matrices& b, const OutputView& output,
                     const InputView* bias = nullptr);

inline void multiply_stacks(const InputView& a, bool transpose_a, const InputView& b,
                            bool transpose_b, const OutputView& output) {
  multiply_stacks({a, a.shape, transpose_a}, {b, b.shape, transpose_b}, output);
}

}  // namespace tensan::internal
