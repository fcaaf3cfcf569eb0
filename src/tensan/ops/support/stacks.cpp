// Implements multiply_stacks. Dense factors of a dtype that BLAS supports are used without copying.
// Other factors are copied into panels of a fixed size.

#include "tensan/ops/support/kernel.h"
#include "tensan/ops/support/plain.h"
#include "tensan/ops/support/product.h"
#include "tensan/ops/support/sum.h"

namespace tensan::internal {
namespace {

struct StackProduct {
  StackProduct(const Matrices& left, const Matrices& right, const OutputView& out,
               const InputView* added)
      : a(left), b(right), output(out), bias(added) {
    // A stack times one matrix is one taller product.
    const int64_t count = batch.element_count();
    if (b_batch.element_count() == 1 && !a.transposed && !sums() && count * rows <= INT32_MAX) {
      rows *= count;
      a_batch = b_batch = batch = output_batch = {};
    }
  }

  bool sums() const { return batch.element_count() != output_batch.element_count(); }

  const Matrices& a;
  const Matrices& b;
  const OutputView& output;
  const InputView* bias;
  const DType dtype = product_dtype(output.dtype);
  Shape a_batch = a.shape.drop_last(2);
  Shape b_batch = b.shape.drop_last(2);
  Shape batch = broadcast(a_batch, b_batch);
  Shape output_batch = output.shape.drop_last(2);
  int64_t rows = output.shape[-2];
  const int64_t columns = output.shape[-1];
  const int64_t depth = a.shape[a.transposed ? -2 : -1];
};

void multiply_directly(const StackProduct& p) {
  if (p.bias != nullptr) {
    const Strides strides = broadcast_strides(p.bias->shape, strides_of(*p.bias), p.output.shape);
    convert_all({{p.dtype, p.output.shape}, p.bias->data, strides.data()}, p.output);
  }
  Product product = {p.dtype,
                     p.rows,
                     p.columns,
                     p.depth,
                     {nullptr, p.a.shape[-1], p.a.transposed},
                     {nullptr, p.b.shape[-1], p.b.transposed},
                     nullptr};
  product.adds = p.bias != nullptr;
  const int64_t tiles = product.tile_count();
  parallel_each(p.batch.element_count() * tiles, product.steps() / tiles, [&](int64_t item) {
    const int64_t index = item / tiles;
    Product each = product;
    each.a.data = address(p.a.view, broadcast_index(index, p.batch, p.a_batch) * p.rows * p.depth);
    each.b.data =
        address(p.b.view, broadcast_index(index, p.batch, p.b_batch) * p.columns * p.depth);
    each.c = address(p.output, index * p.rows * p.columns);
    each.tile(item % tiles).run();
  });
}

// A dense copy of a part of one matrix.
class Panel {
 public:
  Panel(const Matrices& stack, DType dtype, int64_t capacity)
      : stack_(stack), elements_(stack.view), dtype_(dtype), memory_("panel", capacity, dtype) {}

  // Loads part of the matrix that starts at element `start`. `rows` and `columns` refer to the
  // matrix after any transposition.
  Factor load(int64_t start, Interval rows, Interval columns) const {
    if (stack_.transposed) std::swap(rows, columns);
    const int64_t length = stack_.shape[-1];
    start += (rows.first * length) + columns.first;
    if (elements_.is_direct(dtype_)) return {elements_.at(start), length, stack_.transposed};
    const int64_t lines = columns.size() == length ? 1 : rows.size();
    const int64_t count = rows.size() * columns.size() / lines;
    for (int64_t i = 0; i < lines; ++i) {
      elements_.read(start + (i * length), count, dtype_,
                     memory_.bytes() + (i * count * width_of(dtype_)));
    }
    return {memory_.bytes(), columns.size(), stack_.transposed};
  }

 private:
  const Matrices& stack_;
  const Elements elements_;
  const DType dtype_;
  const Scratchpad memory_;
};

// A walk over the batch, with the summed axes innermost. Its two offsets are the indices of the
// left and right matrices.
Walk factor_pairs(const StackProduct& p) {
  const AxisSet summed = repeated_axes(p.batch, p.output_batch);
  const Strides a = broadcast_strides(p.a_batch, p.batch);
  const Strides b = broadcast_strides(p.b_batch, p.batch);
  Walk walk;
  for (const bool last : {false, true}) {
    for (int axis = 0; axis < p.batch.rank(); ++axis) {
      const size_t i = p.batch.position(axis);
      if (has_axis(summed, axis) == last) walk.add({p.batch[axis], a[i], b[i]});
    }
  }
  return walk;
}

Interval part_of(int64_t extent, int64_t length, int64_t index) {
  return {index * length, std::min(extent, (index + 1) * length)};
}

void multiply_in_panels(const StackProduct& p) {
  const int64_t width = width_of(p.dtype);
  const int64_t side = width <= 4 ? 256 : 128;
  const int64_t rows = std::min(p.rows, side);
  const int64_t columns = std::min(p.columns, side);
  const int64_t depth = std::clamp<int64_t>(p.depth, 1, side * side / std::max(rows, columns));
  const int64_t across = div_ceil(p.columns, columns);
  const int64_t tiles = div_ceil(p.rows, rows) * across;
  const int64_t count = p.output_batch.element_count();
  const int64_t terms = p.batch.element_count() / count;
  const Walk pairs = factor_pairs(p);
  const std::optional<Elements> bias = p.bias ? std::optional(Elements(*p.bias)) : std::nullopt;
  const int64_t steps = rows * columns * (1 + (depth / 8));
  tensan::parallel_for(0, count * tiles, grain_for(steps), [&](int64_t first, int64_t last) {
    const Panel a(p.a, p.dtype, rows * depth);
    const Panel b(p.b, p.dtype, depth * columns);
    const Scratchpad c("tile", rows * columns, p.dtype);
    for (int64_t item = first; item < last; ++item) {
      const Interval down = part_of(p.rows, rows, item % tiles / across);
      const Interval along = part_of(p.columns, columns, item % across);
      const auto line = [&](int64_t row) { return c.bytes() + (row * along.size() * width); };
      fill(p.dtype, c.bytes(), down.size() * along.size(), 0);
      for (int64_t row = 0; bias && row < down.size(); ++row)
        bias->read(along.first, along.size(), p.dtype, line(row));
      for (int64_t term = 0; term < terms; ++term) {
        const auto [left, right] = pairs.offsets_of((item / tiles * terms) + term);
        for (int64_t k = 0; k * depth < p.depth; ++k) {
          const Interval inner = part_of(p.depth, depth, k);
          Product{p.dtype,
                  down.size(),
                  along.size(),
                  inner.size(),
                  a.load(left * p.rows * p.depth, down, inner),
                  b.load(right * p.depth * p.columns, inner, along),
                  c.bytes(),
                  along.size(),
                  /*adds=*/true}
              .run();
        }
      }
      for (int64_t row = 0; row < down.size(); ++row) {
        const int64_t place =
            (((item / tiles * p.rows) + down.first + row) * p.columns) + along.first;
        convert(p.dtype, line(row), p.output.dtype, address(p.output, place), along.size());
      }
    }
  });
}

}  // namespace

void multiply_stacks(const Matrices& a, const Matrices& b, const OutputView& output,
                     const InputView* bias) {
  if (count_of(output) == 0) return;
  const StackProduct p(a, b, output, bias);
  const auto is_direct = [&](const InputView& view) {
    return view.strides == nullptr && view.dtype == p.dtype;
  };
  if (!is_direct(a.view) || !is_direct(b.view) || output.dtype != p.dtype)
    return multiply_in_panels(p);
  if (!p.sums()) return multiply_directly(p);

  // If all the products fit in little memory, store them and sum afterwards, so that threads can
  // split the batch.
  const Shape all = p.batch.append({p.rows, p.columns});
  if (all.element_count() > (count_of(a.view) + count_of(b.view)) / 4) return multiply_in_panels(p);
  const Temporary terms("products", p.dtype, all);
  multiply_stacks(a, b, terms);
  sum_to_shape(as_input(terms), output);
}

}  // namespace tensan::internal
