#include "tensan/ops/support/product.h"

#include "tensan/lapack/routines.h"
#include "tensan/ops/support/kernel.h"

namespace tensan::internal {
namespace {

constexpr DTypeSet kProductDTypes = kWorkingReals | kComplexDTypes;

template <class T>
void multiply_plainly(const Product& p) {
  const T* a = reinterpret_cast<const T*>(p.a.data);
  const T* b = reinterpret_cast<const T*>(p.b.data);
  const int64_t b_step = p.b.transposed ? p.b.stride : 1;
  for (int64_t i = 0; i < p.rows; ++i) {
    T* row = reinterpret_cast<T*>(p.c) + (i * p.c_stride);
    if (!p.adds) std::fill_n(row, p.columns, T(0));
    for (int64_t k = 0; k < p.depth; ++k) {
      const T factor = a[p.a.transposed ? (k * p.a.stride) + i : (i * p.a.stride) + k];
      const T* terms = b + (p.b.transposed ? k : k * p.b.stride);
      for (int64_t j = 0; j < p.columns; ++j)
        row[j] = plus(row[j], times(factor, terms[j * b_step]));
    }
  }
}

// BLAS is column-major, so it is asked for the transpose: b' * a'.
template <class T>
void multiply_with_blas(const Product& p) {
  const auto extent = [](int64_t rows, int64_t columns, int64_t stride, bool transposed) {
    if (transposed) std::swap(rows, columns);
    return static_cast<size_t>(((rows - 1) * stride) + columns);
  };
  const auto elements = [&](const Factor& x, int64_t rows, int64_t columns) {
    return std::span(reinterpret_cast<const T*>(x.data),
                     extent(rows, columns, x.stride, x.transposed));
  };
  const auto op = [](const Factor& x) {
    return x.transposed ? lapack::Op::kTranspose : lapack::Op::kNone;
  };
  lapack::Routines<T>::gemm(
      op(p.b), op(p.a), p.columns, p.rows, p.depth, T(1), elements(p.b, p.depth, p.columns),
      p.b.stride, elements(p.a, p.rows, p.depth), p.a.stride, T(p.adds ? 1 : 0),
      {reinterpret_cast<T*>(p.c), extent(p.rows, p.columns, p.c_stride, false)}, p.c_stride);
}

struct Tiling {
  // BLAS packs both factors anew for each tile, so tiles are large.
  explicit Tiling(const Product& p) : rows(p.rows), columns(p.columns) {
    constexpr int64_t kWorthSharing = 1 << 17;
    constexpr int64_t kLongestSide = 768;
    if (p.steps() < kWorthSharing) return;
    do {
      int64_t& side = rows >= columns ? rows : columns;
      side = div_ceil(side, 2);
    } while (std::max(rows, columns) > kLongestSide &&
             static_cast<double>(rows * columns) * static_cast<double>(p.depth) >
                 16.0 * kWorthSharing);
  }

  int64_t rows;
  int64_t columns;
};

}  // namespace

int64_t Product::steps() const {
  constexpr double kPerStep = 8;
  const double count = static_cast<double>(rows * columns) * (static_cast<double>(depth) + 1);
  return static_cast<int64_t>(std::min(count / kPerStep, 0x1p60));
}

void Product::run() const {
  constexpr int64_t kFewestStepsForBlas = 128;
  if (rows == 0 || columns == 0) return;
  visit<kProductDTypes>(dtype, [&]<class T> {
    if constexpr (lapack::Scalar<T>) {
      if (depth > 0 && steps() >= kFewestStepsForBlas) return multiply_with_blas<T>(*this);
    }
    multiply_plainly<T>(*this);
  });
}

int64_t Product::tile_count() const {
  if (rows == 0 || columns == 0) return 0;
  const Tiling tiling(*this);
  return div_ceil(rows, tiling.rows) * div_ceil(columns, tiling.columns);
}

Product Product::tile(int64_t index) const {
  const Tiling tiling(*this);
  const int64_t across = div_ceil(columns, tiling.columns);
  const int64_t row = index / across * tiling.rows;
  const int64_t column = index % across * tiling.columns;
  Product part = *this;
  part.rows = std::min(tiling.rows, rows - row);
  part.columns = std::min(tiling.columns, columns - column);
  part.c += ((row * c_stride) + column) * width_of(dtype);
  if (depth == 0) return part;
  part.a.data += row * (a.transposed ? 1 : a.stride) * width_of(dtype);
  part.b.data += column * (b.transposed ? b.stride : 1) * width_of(dtype);
  return part;
}

DType product_dtype(DType dtype) {
  return dtype == DType::kComplex64 ? dtype : working_dtype(dtype);
}

void check_product_size(int64_t rows, int64_t columns, int64_t depth) {
  if (std::min({rows, columns, depth}) == 0 || std::max({rows, columns, depth}) <= INT32_MAX)
    return;
  fail("a product of {} x {} by {} x {} overflows BLAS's 32-bit integers", rows, depth, depth,
       columns);
}

}  // namespace tensan::internal
