// What the operators on stacks of matrices share. Tensors are row-major and LAPACK is column-major,
// so each matrix is copied to scratch memory, where LAPACK may overwrite it.
#pragma once

#include "tensan/lapack/routines.h"
#include "tensan/ops/linalg/linalg.h"
#include "tensan/ops/linalg/plain_matrix.h"
#include "tensan/ops/support/kernel.h"
#include "tensan/ops/support/plain.h"

namespace tensan::internal {

inline constexpr DTypeSet kLapackDTypes = kWorkingFloats | kComplexDTypes;

// The shape of a stack of m x n matrices.
struct MatrixBatch {
  explicit MatrixBatch(const Shape& shape);

  // These throw Error unless the input is such a stack, and one that LAPACK can index.
  static MatrixBatch checked(const TensorSpec& input, std::string_view name = "a");
  static MatrixBatch checked_square(const TensorSpec& input);

  Shape of(const Shape& tail) const { return batch.append(tail); }

  Shape batch;
  int64_t count;
  int64_t m;
  int64_t n;
  int64_t k;  // min(m, n).
};

enum class Entries : uint8_t {
  kAll,
  kUpper,
  kLower,
  kAbove,  // Without the diagonal.
  kBelow,
};

void expect_finite(const InputView& stack, Entries entries = Entries::kAll);

// Copies matrix `index` to column-major order.
void load_matrix(const InputView& stack, int64_t index, void* to);

// The reverse of load_matrix. `from` may have more rows and columns than the target. Entries
// outside `entries` become 0, except that an excluded diagonal becomes 1.
void store_matrix(const void* from, int64_t leading, const OutputView& stack, int64_t index,
                  Entries entries = Entries::kAll);

void store_identities(const OutputView& stack);

// Scratch memory for LAPACK. OpenBLAS's complex gemv reads up to `side` elements beyond a vector.
template <class T>
class LapackArray {
 public:
  LapackArray(const char* name, int64_t count, int64_t side) : size_(static_cast<size_t>(count)) {
    memory_.allocate(name, count, sizeof(T), side);
  }

  T* data() const { return reinterpret_cast<T*>(memory_.bytes()); }
  T& operator[](int64_t index) const { return data()[index]; }
  std::span<T> span() const { return {data(), size_}; }

 private:
  Scratchpad memory_;
  size_t size_;
};

// Calls body.operator()<T>(first, last) for ranges of `count` matrices, in parallel.
template <DTypeSet kSet = kLapackDTypes, class Body>
void for_matrices(DType dtype, int64_t count, int64_t elements_each, const Body& body) {
  constexpr int64_t kLeastCost = 2048;  // Of any call into LAPACK.
  tensan::parallel_for(
      0, count, grain_for(kLeastCost + (16 * elements_each)), [&](int64_t first, int64_t last) {
        visit<kSet>(dtype, [&]<class T> { body.template operator()<T>(first, last); });
      });
}

// The shapes in a * x = b, with any vectors made into columns.
struct LinearSystem {
  // Throws Error unless `b` has as many rows as `a`, in a stack that broadcasts with it.
  LinearSystem(const Shape& a_shape, const Shape& b_shape);

  Shape result() const { return has_vectors ? x.drop_last(1) : x; }

  bool has_vectors;
  Shape b;
  Shape batch;
  Shape x;
};

template <class View>
View reshaped(const View& view, const Shape& shape) {
  return {{view.dtype, shape}, view.data};
}

// The matrix at `index` once the stack has been broadcast to `batch`.
inline Matrix matrix_at(const InputView& stack, const Shape& batch, int64_t index) {
  return Matrix::of(stack, broadcast_index(index, batch, stack.shape.drop_last(2)));
}

// A right-hand side for matrices of this shape.
Tensor sample_right_side(Sampler& sampler, DType dtype, const Shape& a);

// "the matrix", or "matrix 3" of a stack.
std::string matrix_name(const Shape& batch, int64_t index);

// These build an OpRecord::verify from a function that checks one matrix of a stack.
using ClaimsAbout = void (*)(const VerifyArgs& args, int64_t index, Claims& claims);
std::optional<std::string> verify_each(const VerifyArgs& args, const Shape& batch,
                                       ClaimsAbout claims_about);

template <ClaimsAbout kClaimsAbout>
std::optional<std::string> verify_stack(const VerifyArgs& args) {
  return verify_each(args, args.inputs[0].shape.drop_last(2), kClaimsAbout);
}

// A stack of vectors, as one of matrices with one column.
template <class View>
View as_columns(View view) {
  view.shape = view.shape.append({1});
  return view;
}

// A large case is either many small matrices, or one past the sizes where
// LAPACK switches algorithms.
Shape sample_stack(Sampler& sampler, bool square);

// Diagonally dominant, and so well-conditioned, matrices. If `shuffled`, the rows are out of order,
// so that they need pivoting.
Tensor sample_dominant(Sampler& sampler, DType dtype, const Shape& shape, bool shuffled);

// A sample that is all NaN.
Sample sample_not_finite(Sampler& sampler, DType dtype);

void add_matmul(OpList& list);
void add_svd(OpList& list);
void add_qr(OpList& list);
void add_cholesky(OpList& list);
void add_lu_ops(OpList& list);
void add_solve_ops(OpList& list);
void add_eigen_ops(OpList& list);
void add_least_squares_ops(OpList& list);

// The thin or full decomposition into dense outputs, of which `u` and `vh` may be absent.
void compute_svd(const InputView& a, const OutputView& u, const OutputView& s,
                 const OutputView& vh);

}  // namespace tensan::internal
