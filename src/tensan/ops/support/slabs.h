// Operators on batches convert and gather their operands a few images at a time.
#pragma once

#include "tensan/ops/support/kernel.h"

namespace tensan::internal {

// A slab is a range of the first axis. An absent view is returned unchanged.
template <class Byte>
BasicTensorView<Byte> slab_of(BasicTensorView<Byte> view, Interval slab) {
  if (!view.present) return view;
  const int64_t stride =
      view.strides != nullptr ? view.strides[0] : view.shape.drop_first(1).element_count();
  view.data += slab.first * stride * width_of(view.dtype);
  view.shape = view.shape.with(0, slab.size());
  return view;
}

// The slab length along the first axis, which `input` and `output` share. It is the whole axis if a
// kernel that works in dtype `working` needs no copy of the input.
inline int64_t slab_length(const InputView& input, const TensorSpec& output, DType working) {
  constexpr int64_t kSlabElements = 1 << 15;
  const int64_t extent = input.shape[0];
  if (input.strides == nullptr && input.dtype == working) return extent;
  return std::max<int64_t>(1,
                           kSlabElements / (std::max(count_of(input), count_of(output)) / extent));
}

// Calls body(slab) for each slab, in parallel.
template <class Body>
void for_each_slab(const InputView& input, const TensorSpec& output, DType working,
                   const Body& body) {
  const int64_t extent = input.shape[0];
  const int64_t length = slab_length(input, output, working);
  // With a single slab, `body` may itself run in parallel.
  if (length >= extent) return body(Interval{0, extent});
  tensan::parallel_for(0, div_ceil(extent, length), 1, [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i)
      body(Interval{i * length, std::min(extent, (i + 1) * length)});
  });
}

}  // namespace tensan::internal
