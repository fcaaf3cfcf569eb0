#include "tensan/ops/support/elements.h"

#include "tensan/ops/support/kernel.h"

namespace tensan::internal {
namespace {

// Holds elements that have been gathered but not yet converted, or the other way round.
struct Unconverted {
  static constexpr int64_t kBytes = 4096;
  alignas(Complex) std::array<std::byte, kBytes> bytes;
};

}  // namespace

Strides strides_of(const InputView& view) {
  if (view.strides == nullptr) return view.shape.dense_strides();
  Strides strides = {};
  std::copy_n(view.strides, view.shape.rank(), strides.begin());
  return strides;
}

Walk moving_last(const InputView& view, AxisSet last_axes) {
  Walk walk;
  int64_t step = count_of(view);
  if (last_axes == 0 && view.strides == nullptr) {
    walk.add({step, 1, 1});
    return walk;
  }
  const Strides strides = strides_of(view);
  for (const bool last : {false, true}) {
    for (int axis = 0; axis < view.shape.rank(); ++axis) {
      if (has_axis(last_axes, axis) != last) continue;
      step /= std::max<int64_t>(view.shape[axis], 1);
      walk.add({view.shape[axis], strides[static_cast<size_t>(axis)], step});
    }
  }
  return walk;
}

Elements::Elements(const InputView& view, AxisSet last_axes)
    : data_(const_cast<std::byte*>(view.data)),
      dtype_(view.dtype),
      walk_(moving_last(view, last_axes)) {}

Elements::Elements(const OutputView& view, AxisSet last_axes)
    : Elements(as_input(view), last_axes) {
  for (int axis = 0; view.strides != nullptr && axis < view.shape.rank(); ++axis)
    adds_ = adds_ || (view.strides[axis] == 0 && view.shape[axis] > 1);
}

Elements::Elements(const InputView& view, const Shape& broadcast_to)
    : data_(const_cast<std::byte*>(view.data)),
      dtype_(view.dtype),
      walk_(Walk::gathering(broadcast_to,
                            broadcast_strides(view.shape, strides_of(view), broadcast_to))) {}

void Elements::read(int64_t first, int64_t count, DType dtype, void* to) const {
  if (count == 0) return;
  if (is_dense_) return convert(dtype_, at(first), dtype, to, count);
  auto* next = static_cast<std::byte*>(to);
  if (dtype == dtype_) return walk_.gather(data_, first, first + count, next, element_bytes(dtype));
  Unconverted spare;
  for (const int64_t last = first + count; first < last;) {
    const int64_t length = std::min(last - first, Unconverted::kBytes / width_);
    walk_.gather(data_, first, first + length, spare.bytes.data(), element_bytes(dtype_));
    convert(dtype_, spare.bytes.data(), dtype, next, length);
    next += length * width_of(dtype);
    first += length;
  }
}

void Elements::write(int64_t first, int64_t count, DType dtype, const void* from) const {
  if (count == 0) return;
  if (is_dense_) return convert(dtype, from, dtype_, at(first), count);
  const auto* next = static_cast<const std::byte*>(from);
  if (dtype == dtype_) return walk_.scatter(next, first, first + count, data_, dtype_, adds_);
  Unconverted spare;
  for (const int64_t last = first + count; first < last;) {
    const int64_t length = std::min(last - first, Unconverted::kBytes / width_);
    convert(dtype, next, dtype_, spare.bytes.data(), length);
    walk_.scatter(spare.bytes.data(), first, first + length, data_, dtype_, adds_);
    next += length * width_of(dtype);
    first += length;
  }
}

void convert_all(const InputView& from, const OutputView& to) {
  if (from.strides != nullptr && to.strides == nullptr && from.dtype == to.dtype)
    return moving_last(from, 0).copy_in_parallel(from.data, to.data, element_bytes(to.dtype));
  const Elements source(from);
  const Elements target(to);
  tensan::parallel_for(0, count_of(to), grain_for(1), [&](int64_t first, int64_t last) {
    if (target.is_dense()) return source.read(first, last - first, to.dtype, target.at(first));
    std::array<Complex, kBlockLength> block;  // Room for any dtype.
    for_each_block(first, last - first, [&](int64_t start, int64_t count) {
      source.read(start, count, to.dtype, block.data());
      target.write(start, count, to.dtype, block.data());
    });
  });
}

}  // namespace tensan::internal
