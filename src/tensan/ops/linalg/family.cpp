#include "tensan/ops/linalg/family.h"

namespace tensan::internal {
namespace {

// The columns that belong to `entries` in one row.
std::pair<int64_t, int64_t> columns_of(Entries entries, int64_t row, int64_t columns) {
  const auto upto = [&](int64_t column) { return std::min(column, columns); };
  switch (entries) {
    case Entries::kUpper: return {upto(row), columns};
    case Entries::kAbove: return {upto(row + 1), columns};
    case Entries::kLower: return {0, upto(row + 1)};
    case Entries::kBelow: return {0, upto(row)};
    default: return {0, columns};
  }
}

// The modulus of a complex number can overflow even if both of its parts are finite.
template <class T>
bool is_finite(T value) {
  constexpr auto kSafe = std::numeric_limits<lapack::Real<T>>::max() / 2;
  return (std::abs(std::real(value)) < kSafe && std::abs(std::imag(value)) < kSafe) ||
         std::isfinite(std::abs(value));
}

}  // namespace

MatrixBatch::MatrixBatch(const Shape& shape)
    : batch(shape.drop_last(2)),
      count(batch.element_count()),
      m(shape[-2]),
      n(shape[-1]),
      k(std::min(m, n)) {}

MatrixBatch MatrixBatch::checked(const TensorSpec& input, std::string_view name) {
  expect_rank(input, name, 2);
  const MatrixBatch stack(input.shape);
  if (stack.count > 0 && stack.m * stack.n > INT32_MAX) {
    fail("{} is {} x {}, which overflows LAPACK's 32-bit integers", name, stack.m, stack.n);
  }
  return stack;
}

MatrixBatch MatrixBatch::checked_square(const TensorSpec& input) {
  const MatrixBatch stack = checked(input);
  if (stack.m != stack.n) fail("expected a to be square, got shape {}", to_string(input.shape));
  return stack;
}

void expect_finite(const InputView& stack, Entries entries) {
  if (count_of(stack) == 0) return;
  const int64_t rows = stack.shape[-2];
  const int64_t columns = stack.shape[-1];
  visit<kLapackDTypes>(stack.dtype, [&]<class T> {
    const T* elements = stack.elements<T>().data();
    parallel_each(count_of(stack) / columns, columns, [&](int64_t row) {
      const auto [first, last] = columns_of(entries, row % rows, columns);
      for (int64_t i = (row * columns) + first; i < (row * columns) + last; ++i) {
        if (!is_finite(elements[i]))
          fail("expected a to be finite, got NaN or infinity at flat index {}", i);
      }
    });
  });
}

void load_matrix(const InputView& stack, int64_t index, void* to) {
  const int64_t rows = stack.shape[-2];
  const int64_t columns = stack.shape[-1];
  Walk()
      .add({columns, 1, rows})
      .add({rows, columns, 1})
      .copy(address(stack, index * rows * columns), static_cast<std::byte*>(to),
            element_bytes(stack.dtype));
}

void store_matrix(const void* from, int64_t leading, const OutputView& stack, int64_t index,
                  Entries entries) {
  const int64_t rows = stack.shape[-2];
  const int64_t columns = stack.shape[-1];
  const int64_t start = index * rows * columns;
  Walk()
      .add({rows, 1, columns})
      .add({columns, leading, 1})
      .copy(static_cast<const std::byte*>(from), address(stack, start), element_bytes(stack.dtype));
  for (int64_t row = 0; row < rows && entries != Entries::kAll; ++row) {
    const auto [first, last] = columns_of(entries, row, columns);
    std::byte* line = address(stack, start + (row * columns));
    std::fill(line, line + (first * width_of(stack.dtype)), std::byte{});
    std::fill(line + (last * width_of(stack.dtype)), line + (columns * width_of(stack.dtype)),
              std::byte{});
    if (row < columns && (row < first || row >= last))
      put(stack, start + (row * columns) + row, 1.0);
  }
}

void store_identities(const OutputView& stack) {
  if (count_of(stack) == 0) return;
  clear(stack);
  const MatrixBatch shape(stack.shape);
  for (int64_t i = 0; i < shape.count * shape.k; ++i) {
    put(stack, (i / shape.k * shape.m * shape.n) + (i % shape.k * (shape.n + 1)), 1.0);
  }
}

LinearSystem::LinearSystem(const Shape& a_shape, const Shape& b_shape)
    : has_vectors(b_shape.rank() == 1 || b_shape == a_shape.drop_last(1)),
      b(has_vectors ? b_shape.append({1}) : b_shape) {
  if (b.rank() < 2 || b[-2] != a_shape[-2]) {
    fail("expected b to have {} rows, as a of shape {} has, got shape {}", a_shape[-2],
         to_string(a_shape), to_string(b_shape));
  }
  MatrixBatch::checked({DType::kBool, b}, "b");
  batch = broadcast(a_shape.drop_last(2), b.drop_last(2));
  x = batch.append({a_shape[-1], b[-1]});
}

Tensor sample_right_side(Sampler& sampler, DType dtype, const Shape& a) {
  if (sampler.one_in(4))
    return sampler.tensor(dtype, sampler.coin() ? a.drop_last(1) : Shape{a[-2]});
  const Shape batch =
      a.rank() == 2 ? sampler.small_shape(1, 2) : sampler.broadcastable(a.drop_last(2));
  return sampler.tensor(dtype, batch.append({a[-2], sampler.extent(4)}));
}

std::string matrix_name(const Shape& batch, int64_t index) {
  return batch.rank() == 0 ? "the matrix" : fmt::format("matrix {}", index);
}

std::optional<std::string> verify_each(const VerifyArgs& args, const Shape& batch,
                                       ClaimsAbout claims_about) {
  const InputView& a = args.inputs[0];
  for (int64_t index = 0; index < batch.element_count(); ++index) {
    Claims claims(a.dtype, static_cast<size_t>(std::max(a.shape[-2], a.shape[-1])));
    claims_about(args, index, claims);
    if (claims.problem)
      return fmt::format("for {}, {}", matrix_name(batch, index), *claims.problem);
  }
  return std::nullopt;
}

Shape sample_stack(Sampler& sampler, bool square) {
  Shape batch = sampler.small_shape(2, 2);
  int64_t least = 0;
  if (sampler.size() > 0) {
    const bool many = sampler.coin();
    batch = many ? Shape{(sampler.size() / 1000) + 1} : Shape{};
    least = many ? 0 : std::min<int64_t>(sampler.size() / 2000, 64);
  }
  const int64_t rows = least + sampler.extent(6);
  return batch.append({rows, square ? rows : least + sampler.extent(6)});
}

Tensor sample_dominant(Sampler& sampler, DType dtype, const Shape& shape, bool shuffled) {
  const int64_t parts = kComplexDTypes.contains(dtype) ? 2 : 1;
  const int64_t n = shape[-1];
  std::vector<double> values = sampler.values(parts * shape.element_count());
  const int64_t shift = shuffled ? sampler.between(0, 3) : 0;
  for (int64_t row = 0; row * n < shape.element_count(); ++row) {
    values[static_cast<size_t>(parts * ((row * n) + ((row + shift) % n)))] +=
        static_cast<double>(2 * n);
  }
  for (double& value : values) value /= static_cast<double>(2 * n);
  return sampler.tensor_of(dtype, shape, values);
}

Sample sample_not_finite(Sampler& sampler, DType dtype) {
  return {{Tensor::full(dtype, {3, 3}, sampler.coin() ? kInfinity<double> : std::nan(""))}};
}

void add_linear_algebra_ops(OpList& list) {
  add_matmul(list);
  list.strided = StridedViews::kNone;
  add_svd(list);
  add_qr(list);
  add_cholesky(list);
  add_lu_ops(list);
  add_solve_ops(list);
  add_eigen_ops(list);
  add_least_squares_ops(list);
  list.strided = StridedViews::kInputs;
}

}  // namespace tensan::internal
